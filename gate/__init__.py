"""A regression gate for LLM agents."""

from gate.capture.fakes import ToolError, fake

__all__ = ["ToolError", "fake"]
