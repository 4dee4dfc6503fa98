"""Other tools' tests -> cases, and a list of what could not be carried over."""
