"""Keeps the environment's secrets out of the records that are stored, printed or posted."""

from typing import Any, TypeVar

from pydantic import BaseModel

from gate.capture.masking import TextSecrets

R = TypeVar("R", bound=BaseModel)

# Fields that hold the gate's own words, which stay even where someone's password is "regression".
_OURS = {"verdict", "status", "outcome", "category", "case", "scorer", "role"}


class Secrets(TextSecrets):
    def masked(self, record: R) -> R:
        masked: R = self.masked_value(record) if self.may_be_in(record.model_dump_json()) else record
        return masked

    def masked_value(self, value: Any) -> Any:
        if not isinstance(value, BaseModel):
            return super().masked_value(value)
        return value.model_copy(
            update={key: self.masked_value(item) for key, item in value if key not in _OURS}
        )
