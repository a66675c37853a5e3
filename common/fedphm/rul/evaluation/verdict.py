"""How good a remaining-life model is, in words that a manager can act on."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from fedphm.types import Metrics
from fedphm.views.text import counted, number_text

_WORTH_USING = 0.1  # the least share of the age-only error that the sensors must remove
_FEW = 20  # test engines or failures, below which chance moves a figure a lot
_PROMISED = 0.9  # the intervals' coverage


def verdict(summary: Mapping[str, Any]) -> list[str]:
    learned, test = summary.get("learned_from") or {}, (summary["test"] or {}).get("last_cycle")
    if not (errors := test or summary["validation"]):
        return ["No engine with a known end was held back, so nothing shows how good the model is."]
    unit = learned.get("time_unit", "cycles")
    engines = "the engines that the nodes held back"
    if test:
        engines = counted(test["n"], "test engine")
    paragraphs = (
        _accuracy(errors, engines, unit),
        _planning(errors, unit),
        _experience(learned, test),
    )
    return [text for sentences in paragraphs if (text := " ".join(sentences))]


def _accuracy(errors: Metrics, engines: str, unit: str) -> Iterator[str]:
    yield (
        f"On {engines}, the forecast of remaining life is typically "
        f"{number_text(errors['rmse'])} {unit} off."
    )
    if not (by_age := errors.get("age_only_rmse")):
        return
    rival = f"Going by an engine's age alone, it would be {number_text(by_age)} {unit} off"
    if (gain := 1 - errors["rmse"] / by_age) >= _WORTH_USING:
        yield f"{rival}, so the model removes {gain:.0%} of that error."
    else:
        yield f"{rival}, so the model is {'little' if gain > 0 else 'no'} better than that."
        yield "Do not plan removals on it yet."


def _planning(errors: Metrics, unit: str) -> Iterator[str]:
    if (held := errors.get("coverage")) is not None:
        yield (
            f"Its 90% intervals held the true life for {held:.0%} of them, and are "
            f"{errors['width']:,.0f} {unit} wide on average."
        )
        if held < _PROMISED - 2 * math.sqrt(_PROMISED * (1 - _PROMISED) / errors["n"]):
            yield "That is less often than promised, so allow a wider margin."
        else:
            yield "To be safe, plan on an interval's lower end."
    elif (ordered := errors.get("concordance")) is not None:
        yield f"Of two engines, it picks the one that fails first {ordered:.0%} of the time."
    if cap := errors["cap"]:
        yield (
            f"It looks {cap:,} {unit} ahead: an engine with more left is called healthy, "
            f"and is scored as having {cap:,}."
        )


def _experience(learned: Mapping[str, Any], test: Metrics | None) -> Iterator[str]:
    if learned:
        engines, failures = learned["units"], learned["failures"]
        yield f"It learned from {counted(engines, 'engine')} and {counted(failures, 'failure')}."
    if (test["n"] if test else learned.get("failures", _FEW)) < _FEW:
        yield f"With so few {'test engines' if test else 'failures'}, these figures are rough."
