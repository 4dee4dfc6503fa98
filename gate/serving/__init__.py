"""Ollama, its models, and the recording proxy in front of it."""
