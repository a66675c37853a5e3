"""What logs and pages call the remaining-life metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fedphm.rul.evaluation import measures
from fedphm.rul.evaluation.test_fleet import COMMON_CAP
from fedphm.rul.evaluation.verdict import verdict
from fedphm.rul.models.base import RulModel
from fedphm.types import Metrics
from fedphm.views.captions import Curves, Figure, Line, Measure, Results, figures, points
from fedphm.views.text import counted


@dataclass
class RulCaptions:
    model: RulModel
    subject = "Remaining life of engines"
    rival = "age alone"

    def headline(self, validation: Metrics | None, test: Metrics | None) -> dict[str, float]:
        pooled, last = validation or {}, (test or {}).get("last_cycle") or {}
        line = {
            "validation RMSE": pooled.get("rmse"),
            "by age alone": pooled.get("age_only_rmse"),
            "test last-cycle RMSE": last.get("rmse"),
            "test by age alone": last.get("age_only_rmse"),
            "MAE": last.get("mae"),
            "score": last.get("score"),
        }
        return {label: value for label, value in line.items() if value is not None}

    def curves(self, validation: Metrics | None, test: Metrics | None) -> Curves:
        test = test or {}
        unit, used = _scale(validation, test)
        cap = f"cap {used}" if used else "uncapped"
        last, common = test.get("last_cycle"), test.get("last_cycle_common_cap")
        unsmoothed = test.get("last_cycle_unsmoothed") if self.model.smooths else None
        lines = {
            Line(f"test, last cycle, {cap}"): last,
            Line(f"test, last cycle, cap {COMMON_CAP}"): last if used == COMMON_CAP else common,
            Line(f"test, last cycle, unsmoothed, {cap}"): unsmoothed,
            Line(f"validation, all cycles, {cap}", pooled=True): validation,
        }
        by_age = {
            Line(f"test, by age alone, {cap}", rival=True): last,
            Line(f"validation, by age alone, {cap}", pooled=True, rival=True): validation,
        }
        return {
            measures.rmse(unit): points(lines, "rmse") | points(by_age, "age_only_rmse"),
            measures.mae(unit): points(lines, "mae"),
        }

    def results(self, validation: Metrics | None, test: Metrics | None) -> list[Results]:
        test = test or {}
        unit, _ = _scale(validation, test)
        errors = {
            "rmse": measures.rmse(unit),
            "coverage": measures.COVERAGE,
            "concordance": measures.CONCORDANCE,
            "width": measures.width(unit),
            "mae": measures.mae(unit),
            "log_score": measures.LOG_SCORE,
        }
        groups = []
        if last := test.get("last_cycle"):
            found = _figures(last, **errors, score=measures.PENALTY)
            basis = f"the latest forecast for each of {counted(last['n'], 'engine')}"
            groups.append(Results("Test engines", basis, found, 1 + ("coverage" in last)))
        if validation:
            found = _figures(validation, **errors)
            basis = f"{counted(validation['n'], 'forecast')} for engines held back from training"
            leading = 1 + (validation.get("concordance") is not None)
            groups.append(Results("Validation", basis, found, leading, pooled=True))
        if every := test.get("all_cycles"):
            found = [*_figures(every, **errors), *_along_lives(test, unit)]
            groups.append(
                Results("Test engines, all along", counted(every["n"], "forecast"), found)
            )
        if found := list(self._other_protocols(test, unit)):
            groups.append(Results("Test engines, scored in other ways", "as papers do", found))
        return groups

    def verdict(self, summary: Mapping[str, Any]) -> list[str]:
        return verdict(summary)

    def _other_protocols(self, test: Metrics, unit: str) -> Iterator[Figure]:
        _, cap = _scale(None, test)
        for key, differs, name, meaning in (
            ("uncapped", cap, "without a cap", "Against the whole life left, however long."),
            (
                "common_cap",
                cap != COMMON_CAP,
                f"cap {COMMON_CAP}",
                f"With forecast and truth cut off at {COMMON_CAP}, as in most of the literature.",
            ),
            (
                "unsmoothed",
                self.model.smooths,
                "unsmoothed",
                "Of the forecast from the latest readings alone.",
            ),
        ):
            if differs:
                measure = measures.rmse_when(unit, name, meaning)
                yield from _figures(test.get(f"last_cycle_{key}"), rmse=measure)


def _along_lives(test: Metrics, unit: str) -> Iterator[Figure]:
    if risk := test.get("risk"):
        yield from _figures(risk, brier_skill=measures.risk_skill(risk["horizon"], unit))
    if horizon := test.get("prognostic_horizon"):
        measure = measures.warning_time(unit, horizon["alpha"], counted(horizon["n"], "engine"))
        yield from _figures(horizon, median=measure)
    for point in (close := test.get("alpha_lambda", {})).get("at", ()):
        measure = measures.close_at(point["lambda"], close["alpha"], counted(point["n"], "engine"))
        yield from _figures(point, accuracy=measure)


def _scale(validation: Metrics | None, test: Metrics) -> tuple[str, int | None]:
    """The unit of life, and the cap in force."""
    metrics = validation or test.get("all_cycles") or {}
    return metrics.get("time_unit", "cycles"), metrics.get("cap")


def _figures(metrics: Metrics | None, **wanted: Measure) -> list[Figure]:
    return figures(metrics, "age_only", **wanted)
