"""What logs and pages call the gear metrics."""

from dataclasses import dataclass

from fedphm.gear.config import GearConfig
from fedphm.task import Curves
from fedphm.types import Metrics


@dataclass(frozen=True)
class GearCaptions:
    config: GearConfig

    def headline(self, validation: Metrics | None, test: Metrics | None) -> dict[str, float]:
        line = {"validation accuracy": validation["accuracy"]} if validation else {}
        if test:
            line["test accuracy"] = test["accuracy"]
            line |= {"MAE": test["mae"]} if test["mae"] is not None else {}
            line |= {"undetermined": test["undetermined"], "score": test["score"]}
        return line

    def curves(self, validation: Metrics | None, test: Metrics | None) -> Curves:
        lines = {f"test, holdout {self.config.holdout}": test, "validation, one voter": validation}
        return {
            chart: {name: at[metric] for name, at in lines.items() if at and at[metric] is not None}
            for chart, metric in (("Accuracy", "accuracy"), ("MAE (levels)", "mae"))
        }
