"""Outcomes are values. These exceptions mean that the gate could not do its job."""


class GateError(Exception):
    """The message is for the user, and says what to do next."""

    exit_code = 3


class BadInput(GateError):
    """The settings or a file are wrong."""

    exit_code = 2


class Outage(GateError):
    """Something that the gate depends on is down, so nothing can be said about the agent."""
