"""From each stored format to the next.

The numbers and names here are those of the release that wrote the format. They never change, and
nothing here may call on the code that reads today's format.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fedphm.types import Array, Arrays, nest, unnest

Stored = dict[str, Any]
"""A file's content. A bundle has its arrays under `arrays`."""

_SCALING = [
    f"{part}/{moment}"
    for part in ("settings", "cycle", "label", "regimes", "sensors")
    for moment in ("mean", "scale")
] + ["norm/usual", "norm/between_nodes", "norm/nodes"]
_GEAR_SCALING = [f"scaling/{name}" for name in ("knee", "mean", "scale", "whitener")]
_STATS_1 = {
    ("rul", "mlp"): [*_SCALING, "gains"],
    ("rul", "trend"): [*_SCALING, "mixtures", "trend/mean", "trend/scale"],
    ("gear", "mlp"): [*_GEAR_SCALING, "names", "identity", "seen", "familiar"],
}
_RUL_CONSTANTS = {
    "far": 10,
    "regime_reach": 6,
    "least_reach": 0.1,
    "horizon": 4,
    "uncapped": 10,
    "outputs": 1,
    "shift": 0.1,
    "linked": [0.17, 0.06],
    "least_scale": 0.02,
    "usual_scale": 0.05,
    "recent": 0.09,
    "unlike": 3,
    "ignorance": 0.25,
    "too_little": 0.25,
    "guess": 1 / 12,
    "bands": [0.04, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.94, 0.99, 1.04, 1.1, 1.2],
    "pieces": [4, 14, 40, 160],
}
_CONSTANTS_1: dict[tuple[str, str], dict[str, Any]] = {
    ("rul", "mlp"): _RUL_CONSTANTS | {"hidden": [10], "members": 1, "filter_steps": 130, "worn": 0},
    ("rul", "trend"): _RUL_CONSTANTS
    | {"hidden": [48, 48], "members": 5, "oldest": 4, "gain_spreads": [0, 0]}
    | {
        "memories": [0.03, 0.09, 0.25, 0.7, 2.0],
        "baselines": [0.2],
        "extrapolations": [],
        "longest": 4,
    },
    ("gear", "mlp"): {"voters": 5, "most_probes": 3, "clip": 5, "condition_step": 0.03},
}
_PREDICTION_OPTIONS_1 = {
    "rul": "labels cap settings sensors",
    "gear": "holdout fold levels grader width features speed_column torque_column "
    "channels sample_rate settle segment lags",
}
_GEAR_CALIBRATION_1 = {"centres": "centres", "thresholds": "thresholds"} | {
    f"gaussians/{name}": f"clouds/{name}" for name in ("known", "centres", "whitener")
}


def _stats_from_1(config: Stored, arrays: Arrays) -> Arrays:
    """Format 1 left a model's constants in the code."""
    model = config["task"], config["model"]
    stats = {name: arrays[f"stats/{name}"] for name in _STATS_1[model]}
    if config["task"] == "rul":
        stats |= _rul_stats_for_1(config, stats)
    return nest("stats", stats | nest("constants", _CONSTANTS_1[model]))


def _rul_stats_for_1(config: Stored, stats: Arrays) -> Arrays:
    """What format 1 did not pool, with the values at which each changes no forecast."""
    cap, sensors = config["cap"], len(config["sensors"])
    # Lifetimes were not counted. The rows' mean age is about half a life, and hazard rises.
    life, shares = max(cap, 2 * stats["cycle/mean"]), np.arange(200) / 20
    oldest = max(life, stats["cycle/mean"] + 10 * stats["cycle/scale"])
    usage = {"maintained": False, "by_regime": True, "duty": [False] * len(config["settings"])}
    return (
        nest("lives", {"ages": life * shares, "hazard": 0.69 * shares**3, "oldest": oldest})
        | nest("conditions", dict.fromkeys(("waves", "phases", "coefficients"), np.zeros(0)))
        | nest("covariance", {"total": np.eye(sensors), "noise": 0 * np.eye(sensors), "limit": 25})
        | nest("usage", usage | {"gap": 1.0})
        | {
            "cap": np.array(cap),
            "in_days": np.array(False),
            "relative": np.array(False),
            "lacks_settings": np.array(False),
        }
        | {"time_scale": np.array(130 if config["model"] == "mlp" else cap)}
    )


def _trained(weights: Array) -> Array:
    """Format 1 had no checksum, but training leaves no weight NaN, and hardly one exactly 0."""
    if not np.isfinite(weights).all() or np.count_nonzero(weights == 0) > 4:
        raise ValueError("some of its weights are zeroed, or are not numbers")
    return weights


def _model_from_1(old: Stored) -> Stored:
    config, arrays = old["config"], old["arrays"]
    needed = ["task", "model", "seed", *_PREDICTION_OPTIONS_1[config["task"]].split()]
    if config["task"] == "rul":
        # A logistic holds 90% within ln 19 of its scale, and the scale was a twentieth to start.
        spread = arrays["calibration/reach"] * 20 / np.log(19)
        calibration = {"spread": spread.clip(1e-9), "offset": 0 * spread, "trust": 1.0}
    else:
        names = _GEAR_CALIBRATION_1 if unnest("calibration", arrays) else {}
        calibration = {new: arrays[f"calibration/{name}"] for new, name in names.items()}
    return {
        "options": {name: config[name] for name in needed},
        "provenance": {"fedphm": old["fedphm"], "simulated": old["simulated"], "options": config},
        "arrays": {"weights": _trained(arrays["weights"])}
        | _stats_from_1(config, arrays)
        | nest("calibration", calibration),
    }


def _checkpoint_from_1(old: Stored) -> Stored:
    arrays, kept = old["arrays"], ("run", "fingerprints", "test_fingerprint", "simulated", "latest")
    if arrays:
        state = {"weights": _trained(arrays["state/weights"]), "velocity": arrays["state/velocity"]}
        arrays = _stats_from_1(old["config"], arrays) | nest("state", state)
    return {name: old[name] for name in ("config", *kept)} | {"arrays": arrays}


MIGRATIONS: dict[tuple[str, int], Callable[[Stored], Stored]] = {
    ("model", 1): _model_from_1,
    ("checkpoint", 1): _checkpoint_from_1,
}
