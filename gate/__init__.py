"""A regression gate for LLM agents."""
