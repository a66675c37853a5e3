"""What logs and pages call the remaining-life metrics."""

from dataclasses import dataclass

from fedphm.rul.evaluation.test_fleet import COMMON_CAP
from fedphm.rul.models.base import RulModel
from fedphm.task import Curves
from fedphm.types import Metrics


@dataclass(frozen=True)
class RulCaptions:
    model: RulModel

    def headline(self, validation: Metrics | None, test: Metrics | None) -> dict[str, float]:
        line = {"validation RMSE": validation["rmse"]} if validation else {}
        if test and (last := test["last_cycle"]):
            line |= {
                "test last-cycle RMSE": last["rmse"],
                "MAE": last["mae"],
                "score": last["score"],
            }
        return line

    def curves(self, validation: Metrics | None, test: Metrics | None) -> Curves:
        used = (validation or (test or {}).get("all_cycles") or {}).get("cap")
        cap = f"cap {used}" if used else "uncapped"
        test = test or {}
        unsmoothed = test.get("last_cycle_unsmoothed") if self.model.smooths else None
        lines = {
            f"test, last cycle, {cap}": test.get("last_cycle"),
            f"test, last cycle, unsmoothed, {cap}": unsmoothed,
            f"test, last cycle, cap {COMMON_CAP}": test.get("last_cycle_common_cap"),
            f"validation, all cycles, {cap}": validation,
        }
        return {
            f"{metric.upper()} (cycles)": {name: at[metric] for name, at in lines.items() if at}
            for metric in ("rmse", "mae")
        }
