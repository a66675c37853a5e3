"""A run's options as they are in force, rather than as they were left to defaults."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fedphm.config import ROBUST_STRATEGIES, RunConfig
from fedphm.views.text import duration_text, setting


class Option(NamedTuple):
    value: str
    meaning: str


def in_force(config: RunConfig, resolved: Mapping[str, Any]) -> dict[str, Option]:
    """By flag. `resolved` holds the values that the data gave, once they are known."""
    values = config.model_dump(mode="json") | dict(resolved)
    values |= {
        "quorum": config.replies_needed,
        "tolerate": config.tolerated if config.strategy in ROBUST_STRATEGIES else "not used",
        "mu": config.proximal_mu,
        "local_steps": config.local_steps or "no limit",
        "patience": config.patience or "no limit",
        "round_timeout": duration_text(config.round_timeout),
        "wait": duration_text(config.wait),
    }
    return {
        key.replace("_", "-"): Option(
            "from the data" if values[key] is None else setting(values[key]),
            field.description or RunConfig.model_fields[key].description or "",
        )
        for key, field in type(config).model_fields.items()
    }
