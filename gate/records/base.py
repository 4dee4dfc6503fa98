"""The base of every record."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Schemas are built on first use, so a command pays only for the records that it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
