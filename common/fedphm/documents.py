"""Reading the TOML that users write into typed objects, with errors that name the key."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from fedphm.errors import ConfigError


class Document(BaseModel):
    """Frozen, and strict about unknown keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


D = TypeVar("D", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables. `local-epochs` and `local_epochs` are one key to `validate`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        hint = "; put a Windows path in 'single quotes'" if "\\" in str(error) else ""
        raise ConfigError(f"{path} is not valid TOML: {error}{hint}") from error


def validate(kind: type[D], values: Mapping[str, Any], place: Callable[[str], str]) -> D:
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


def read_document(kind: type[D], path: Path) -> D:
    return validate(kind, read_toml(path), lambda key: f"{path}: {key}")
