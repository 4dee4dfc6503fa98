"""(Case, Trace) -> Scores."""
