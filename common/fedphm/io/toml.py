"""Reading the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from fedphm.errors import ConfigError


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
