"""Remaining useful life as a federated task, after Rosero, Silva and Ribeiro (2020)."""

from pathlib import Path

import torch
from torch import Tensor

from fedphm.network import Architecture
from fedphm.rul import reader
from fedphm.rul.config import RulConfig
from fedphm.rul.evaluation import COMMON_CAP, TestFleet
from fedphm.rul.forecaster import forecaster_for
from fedphm.rul.intervals import ERROR_COUNTS, calibrate
from fedphm.rul.metrics import ERROR_SCHEMA, error_figures
from fedphm.rul.model import RulModel
from fedphm.rul.node_data import NodeFleet
from fedphm.rul.partition import assign_engines
from fedphm.rul.simulator import ENGINES, simulate_fleet
from fedphm.rul.smoother import kalman_gains
from fedphm.rul.survey import pool_scaling
from fedphm.rul.trend_survey import pool_trend
from fedphm.source import Source
from fedphm.sums import Arrays, Schema
from fedphm.task import Curves, Figures, LocalData, Pool, Task, TestSet


class RulTask(Task):
    config: RulConfig
    model_type = RulModel

    def inspect(self, source: Source) -> None:
        reader.inspect_training(source, self.config)

    def read(self, source: Source, *, name: str, min_rows: int) -> LocalData:
        fleet = reader.read_training(source, self.config)
        if share := source.share:
            holder = assign_engines(fleet, self.config.partition, share.of)
            fleet = fleet.select(holder == share.index)
        return NodeFleet(fleet, self.config, name, min_rows)

    def find_test(self, source: Source) -> TestSet | None:
        return self.read_test(source) if reader.has_test(source) else None

    def read_test(self, source: Source) -> TestSet:
        return TestFleet(reader.read_test(source, self.config), self.config)

    def demo_data(self, cache: Path) -> Source:
        from fedphm.rul.cmapss import fd004_or_simulated

        return fd004_or_simulated(cache)

    def simulate(self, folder: Path, *, size: int | None, seed: int) -> None:
        simulate_fleet(folder, engines=size or ENGINES, seed=seed)

    def prepare(self, pool: Pool) -> Arrays:
        stats = pool_scaling(pool, self.config)
        if self.config.model == "trend":
            return stats | pool_trend(pool, stats)
        return stats | {"gains": kalman_gains()}

    def architecture(self, stats: Arrays) -> Architecture:
        return forecaster_for(self.config, stats).architecture

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """RMSE. A label that is only a lower bound costs nothing once the forecast is above it.

        A target is the label, whether it is exact, and for trend, which members train on it.
        """
        label, exact, *trains = targets.unbind(dim=1)
        error = outputs.view(-1, len(label)) - label
        counted = torch.maximum(exact, error.detach() < 0) / len(label) ** 0.5
        if trains:  # squared, so that no member's errors have a say in another's steps
            return torch.square(error * counted * torch.stack(trains)).sum()
        return torch.linalg.vector_norm(error * counted)  # type: ignore[no-any-return]

    def calibrate(self, pool: Pool, stats: Arrays) -> Arrays:
        return calibrate(pool("errors", {}, ERROR_COUNTS))

    def validation_schema(self) -> Schema:
        return ERROR_SCHEMA

    def validation_figures(self, sums: Arrays) -> Figures | None:
        return error_figures(sums, self.config.label_cap)

    def error(self, validation: Figures) -> float:
        return float(validation["rmse"])

    def headline(self, validation: Figures | None, test: Figures | None) -> dict[str, float]:
        line = {"validation RMSE": validation["rmse"]} if validation else {}
        if test and (last := test["last_cycle"]):
            line |= {
                "test last-cycle RMSE": last["rmse"],
                "MAE": last["mae"],
                "score": last["score"],
            }
        return line

    def curves(self, validation: Figures | None, test: Figures | None) -> Curves:
        cap = f"cap {self.config.cap}" if self.config.label_cap else "uncapped"
        test = test or {}
        unsmoothed = test.get("last_cycle_unsmoothed") if self.config.model == "mlp" else None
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
