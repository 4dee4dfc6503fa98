"""Outcomes are values. These exceptions mean that the gate could not do its job."""


class GateError(Exception):
    """The message is for the user, and says what to do next."""

    exit_code = 3

    @staticmethod
    def of(error: BaseException) -> "GateError":
        """What to tell the user about anything that stopped the gate."""
        if isinstance(error, GateError):
            return error
        if isinstance(error, KeyboardInterrupt):
            return GateError("Interrupted. Run it again: no finished model call is repeated.")
        if isinstance(error, OSError) and error.strerror:
            place = f" ({error.filename})" if error.filename else ""
            return GateError(f"{error.strerror}{place}. Check the disk's space and the folder's permissions.")
        import traceback

        return GateError(
            "".join(traceback.format_exception(error)) + "This is a bug in the gate. Please report it."
        )


class BadInput(GateError):
    """The settings or a file are wrong."""

    exit_code = 2


class Outage(GateError):
    """Something that the gate depends on is down, so nothing can be said about the agent."""
