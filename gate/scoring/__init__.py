"""Gives a trace its scores: by code, then by a person's label, then by a judge."""
