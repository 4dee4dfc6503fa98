"""Which trial to run next, and the decision. Pure."""
