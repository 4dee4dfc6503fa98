"""One run of the gate, from its plan to its published result."""
