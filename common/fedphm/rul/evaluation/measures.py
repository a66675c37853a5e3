"""Each remaining-life figure's name, unit, direction and meaning."""

from dataclasses import replace

from fedphm.views.captions import Measure

COVERAGE = Measure(
    "Intervals that held",
    "%",
    "near 90%",
    "How often the true life lay inside the forecast's 90% interval.",
)
CONCORDANCE = Measure(
    "Ranked in the right order",
    "%",
    "higher",
    "How often, of two engines, it picks the one that fails first. Guessing gives 50%.",
    "concordance",
)
LOG_SCORE = Measure(
    "Surprise at what happened",
    "nats",
    "lower",
    "How unlikely the forecasts made each outcome seem. Engines that still fly count too.",
    "log score",
)
PENALTY = Measure(
    "NASA's penalty",
    "points",
    "lower",
    "Late forecasts cost more than early ones. It is a sum, so it grows with the engines.",
)


def rmse(unit: str) -> Measure:
    meaning = "How far a forecast is from the true life left. Large misses weigh most."
    return Measure("Typical error", unit, "lower", meaning, "RMSE")


def rmse_when(unit: str, name: str, meaning: str) -> Measure:
    return replace(rmse(unit), name=f"Typical error, {name}", meaning=meaning, term="")


def mae(unit: str) -> Measure:
    meaning = "How far a forecast is from the true life left, on average."
    return Measure("Average error", unit, "lower", meaning, "MAE")


def width(unit: str) -> Measure:
    meaning = "How wide the 90% interval is, on average. Narrow is good only if it holds."
    return Measure("Width of an interval", unit, "lower", meaning)


def risk_skill(horizon: float, unit: str) -> Measure:
    meaning = "0% is no better than giving every engine the fleet's rate, and 100% is perfect."
    name = f"Skill at the risk of failing within {horizon:g} {unit}"
    return Measure(name, "%", "higher", meaning, "Brier skill")


def warning_time(unit: str, alpha: float, engines: str) -> Measure:
    meaning = (
        f"How long before failure the forecast settles within {alpha:.0%} of a whole life; "
        f"the median of {engines}."
    )
    return Measure("Reliable before failure", unit, "higher", meaning, "prognostic horizon")


def close_at(share: float, alpha: float, engines: str) -> Measure:
    meaning = f"The share of {engines} whose forecast was then within {alpha:.0%} of the truth."
    return Measure(f"Close at {share:.0%} of life", "%", "higher", meaning, "α–λ accuracy")
