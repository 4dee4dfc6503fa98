"""A regression gate for LLM agents."""

from gate.capture.fakes import ToolError
from gate.capture.log import feedback
from gate.capture.runs import current_run
from gate.capture.tools import fake, tool
from gate.capture.tracing import traced

__all__ = ["ToolError", "current_run", "fake", "feedback", "tool", "traced"]
