"""What a case can expect of a trace. Each kind of check is one file in `kinds/`."""
