"""The base of every parameter model and record."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from spectralift.errors import InvalidInput


class Model(BaseModel):
    """Frozen, with no unknown fields and no NaN. A field's docstring is its help text everywhere."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate a user's values, raising `InvalidInput` that names each wrong field."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [
                f"{_place(fault['loc'])}: {fault['msg']}".removeprefix(": ") for fault in error.errors()[:5]
            ]
            if any(fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1 for fault in error.errors()):
                faults.append(f"the known names are {', '.join(cls.model_fields)}")
            field = _place(error.errors()[0]["loc"])[:80] or None
            raise InvalidInput("; ".join(faults), "invalid_parameter", field) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return self.parse(dict(self) | changes)


# Set afterwards, or pydantic would parse this file's source for the docstrings of a class with no fields.
Model.model_config["use_attribute_docstrings"] = True


def _place(path: tuple[int | str, ...]) -> str:
    """A field's path, without the names that pydantic gives to the members of a union."""
    inner = (str(part) for part in path[1:] if not re.search(r"[-\[]|^(float|int|str)$", str(part)))
    return ".".join([*map(str, path[:1]), *inner])
