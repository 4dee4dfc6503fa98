"""`gate record`: a proxy that writes a trace for each turn that passes through it."""
