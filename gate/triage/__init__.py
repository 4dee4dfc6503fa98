"""From many traces to a few problems, and from a problem to a case. Pure."""
