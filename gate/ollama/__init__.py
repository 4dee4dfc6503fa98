"""Installs and starts Ollama, and makes its models ready."""
