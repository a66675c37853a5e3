"""Gear-pitting severity as a federated task, after Liu (2023)."""

import logging
from pathlib import Path

from torch import Tensor

from fedphm.gear import calibration, ensemble, metrics
from fedphm.gear.catalogue import Catalogue, check_kind, read_catalogue
from fedphm.gear.config import GearConfig
from fedphm.gear.evaluation import TestRecordings
from fedphm.gear.model import GearModel
from fedphm.gear.node_data import NodeRecordings
from fedphm.gear.simulator import RECORDINGS, cached_gearbox, simulate_gearbox
from fedphm.gear.splits import holders, withheld
from fedphm.gear.survey import pool_stats
from fedphm.network import Architecture
from fedphm.source import Source
from fedphm.sums import Arrays, Schema
from fedphm.task import Curves, Figures, LocalData, Pool, Task, TestSet

log = logging.getLogger(__name__)


class GearTask(Task):
    config: GearConfig
    model_type = GearModel

    def inspect(self, source: Source) -> None:
        check_kind(source)

    def read(self, source: Source, *, name: str, min_rows: int) -> LocalData:
        catalogue, identity = self._catalogue(source), ""
        if share := source.share:
            identity = catalogue.identity
            catalogue = catalogue.select(~withheld(catalogue, self.config))
            holder = holders(catalogue, self.config.partition, share.of)
            catalogue = catalogue.select(holder == share.index)
        return NodeRecordings(catalogue.load(self.config), self.config, name, min_rows, identity)

    def find_test(self, source: Source) -> TestSet | None:
        catalogue = self._catalogue(source)
        test = catalogue.select(withheld(catalogue, self.config))
        return self._test_set(test) if len(test) else None

    def read_test(self, source: Source) -> TestSet:
        return self._test_set(self._catalogue(source))

    def demo_data(self, cache: Path) -> Source:
        log.warning("using a SIMULATED gearbox, which supports no claim about accuracy")
        return Source(path=cached_gearbox(cache))

    def simulate(self, folder: Path, *, size: int | None, seed: int) -> None:
        simulate_gearbox(folder, recordings=size or RECORDINGS, seed=seed)

    def prepare(self, pool: Pool) -> Arrays:
        return pool_stats(pool, self.config)

    def architecture(self, stats: Arrays) -> Architecture:
        return ensemble.Ensemble(self.config, stats).architecture

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return ensemble.loss(outputs, targets)

    def calibrate(self, pool: Pool, stats: Arrays) -> Arrays:
        return calibration.calibrate(pool, ensemble.Ensemble(self.config, stats))

    def validation_schema(self) -> Schema:
        return metrics.VALIDATION_SCHEMA

    def validation_figures(self, sums: Arrays) -> Figures | None:
        return metrics.validation_figures(sums)

    def error(self, validation: Figures) -> float:
        return float(validation["log_loss"])

    def headline(self, validation: Figures | None, test: Figures | None) -> dict[str, float]:
        line = {"validation accuracy": validation["accuracy"]} if validation else {}
        if test:
            line["test accuracy"] = test["accuracy"]
            line |= {"MAE": test["mae"]} if test["mae"] is not None else {}
            line |= {"undetermined": test["undetermined"], "score": test["score"]}
        return line

    def curves(self, validation: Figures | None, test: Figures | None) -> Curves:
        lines = {f"test, holdout {self.config.holdout}": test, "validation, one voter": validation}
        return {
            chart: {name: at[metric] for name, at in lines.items() if at and at[metric] is not None}
            for chart, metric in (("Accuracy", "accuracy"), ("MAE (levels)", "mae"))
        }

    def baselines(self, source: Source, test: TestSet) -> dict[str, Figures]:
        from fedphm.gear.boosting import boosting_figures

        assert isinstance(test, TestRecordings)
        catalogue = self._catalogue(source)
        training = catalogue.select(~withheld(catalogue, self.config)).load(self.config)
        return {"gradient boosting": boosting_figures(training, test.recordings, self.config.seed)}

    def _catalogue(self, source: Source) -> Catalogue:
        return read_catalogue(source, self.config, labelled=True)

    def _test_set(self, catalogue: Catalogue) -> TestRecordings:
        return TestRecordings(catalogue.load(self.config), catalogue.origin, self.config)
