"""Traces in the formats of other tools, and in our own."""
