"""What logs and pages call the gear metrics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fedphm.gear.config import GearConfig
from fedphm.types import Metrics
from fedphm.views.captions import Curves, Line, Measure, Results, figures, points
from fedphm.views.text import counted

_ACCURACY = Measure("Accuracy", "%", "higher", "The share of recordings given their true level.")
_MAE = Measure(
    "Average error", "levels", "lower", "How far an answer is from the true level.", "MAE"
)
_MEASURES = {
    "accuracy": _ACCURACY,
    "undetermined": Measure(
        "Left undetermined", "%", "lower", "The share given no level. They count as wrong."
    ),
    "within_one": Measure("Within one level", "%", "higher", "The share at most one level off."),
    "mae": _MAE,
    "noticed": Measure(
        "Noticed as new", "%", "higher", "The share that it did not take for a level it knows."
    ),
    "score": Measure(
        "The challenge's score",
        "points",
        "higher",
        "At most one point a recording, less a half for each level off.",
    ),
    "log_loss": Measure(
        "Surprise at the truth",
        "nats",
        "lower",
        "How unlikely it made the true level seem.",
        "log loss",
    ),
}


@dataclass
class GearCaptions:
    config: GearConfig
    subject = "Pitting of gears"
    rival = "one answer for all"

    def headline(self, validation: Metrics | None, test: Metrics | None) -> dict[str, float]:
        line = {"validation accuracy": validation["accuracy"]} if validation else {}
        if test:
            line["test accuracy"] = test["accuracy"]
            line |= {"MAE": test["mae"]} if test["mae"] is not None else {}
            line |= {"undetermined": test["undetermined"], "score": test["score"]}
        return line

    def curves(self, validation: Metrics | None, test: Metrics | None) -> Curves:
        lines = {
            Line(f"test, holdout {self.config.holdout}"): test,
            Line("validation, one voter", pooled=True): validation,
        }
        return {_ACCURACY: points(lines, "accuracy"), _MAE: points(lines, "mae")}

    def results(self, validation: Metrics | None, test: Metrics | None) -> list[Results]:
        parts = test or {}
        groups = (
            ("Test recordings", test, "that it never trained on", 2),
            ("Validation", validation, "held back from training, each judged by one network", 1),
            ("Test recordings of levels that it knows", parts.get("seen"), "of the above", 0),
            ("Test recordings of new levels", parts.get("unseen"), "of the above", 0),
        )
        return [
            Results(
                title,
                f"{counted(metrics['n'], 'recording')} {which}",
                figures(metrics, "control", **_MEASURES),
                leading,
                pooled=metrics is validation,
            )
            for title, metrics, which, leading in groups
            if metrics
        ]

    def verdict(self, summary: Mapping[str, Any]) -> list[str]:
        if not (test := summary["test"]):
            if not (validation := summary["validation"]):
                return ["No recording was held back, so nothing shows how good the model is."]
            return [
                f"On {counted(validation['n'], 'recording')} that the nodes held back, one of the "
                f"model's networks gives the right pitting level to {validation['accuracy']:.1%}.",
                "The whole model has not been scored, since the server has no test data.",
            ]
        paragraphs = [
            f"On {counted(test['n'], 'test recording')}, the model gives the right pitting level "
            f"to {test['accuracy']:.1%}, and is at most one level off for {test['within_one']:.1%}."
        ]
        if test["undetermined"]:
            paragraphs.append(
                f"It leaves {test['undetermined']:.1%} undetermined, because they look unlike what "
                "it learned from. Have such gears inspected."
            )
        if (new := test.get("unseen")) and new["mae"] is not None:
            advice = "" if new["mae"] < new["control_mae"] else " Do not rely on it for those."
            paragraphs.append(
                f"On levels that it never saw, it is {new['mae']:.2f} levels off on average. "
                f"Always answering {new['control_answer']} would be {new['control_mae']:.2f} off."
                + advice
            )
        return paragraphs
