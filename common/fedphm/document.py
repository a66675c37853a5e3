"""Typed objects made from what users write, with errors that name the key."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from fedphm.errors import ConfigError


class Document(BaseModel):
    """Frozen, and strict about unknown keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def validate[D: BaseModel](
    kind: type[D], values: Mapping[str, Any], place: Callable[[str], str]
) -> D:
    """Build `kind`, or say what is wrong. `place` tells where the user set a given key."""
    try:
        return kind.model_validate({key.replace("-", "_"): values[key] for key in values})
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        cause = {
            "extra_forbidden": "there is no such setting",
            "missing": "this setting is required",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise ConfigError(f"{place(key)}: {cause}" if key else cause) from None
