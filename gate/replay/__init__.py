"""Case -> Trace: runs the agent in processes of its own."""
