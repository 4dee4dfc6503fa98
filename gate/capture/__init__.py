"""Code that runs inside the agent's interpreter. Standard library only."""
