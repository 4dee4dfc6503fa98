"""Other tools' traces and datasets -> Trace, Case."""
