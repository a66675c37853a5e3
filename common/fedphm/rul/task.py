"""Remaining useful life as a federated task, after Rosero, Silva and Ribeiro (2020)."""

import logging
from pathlib import Path
from typing import Any, cast

from fedphm.errors import DataError
from fedphm.io.cache import cache_folder, cached_folder
from fedphm.rul.config import RulConfig
from fedphm.rul.data import reader
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.records.file_names import locate
from fedphm.rul.data.records.nasa import nasa_role
from fedphm.rul.data.simulator.engine import ENGINES
from fedphm.rul.data.simulator.nasa_format import simulate_fleet
from fedphm.rul.evaluation.captions import RulCaptions
from fedphm.rul.evaluation.test_fleet import TestFleet
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.models.base import RulModel
from fedphm.rul.screening import screen
from fedphm.source import Source
from fedphm.task import Task, TestSet
lazy from fedphm.rul.data.cmapss import fetch

log = logging.getLogger(__name__)


class RulDemo:
    def source(self) -> Source:
        try:
            return Source(path=fetch(cache_folder() / "cmapss"), subset="FD004")
        except DataError as error:
            log.warning("NASA's FD004 cannot be had (%s); using a SIMULATED fleet instead", error)
        return Source(path=cached_folder("simulated-fleet", simulate_fleet))

    def simulate(self, folder: Path, *, size: int | None, seed: int) -> None:
        simulate_fleet(folder, engines=size or ENGINES, seed=seed)


class RulTask(Task):
    config: RulConfig
    trained, demo = TrainedRulModel, RulDemo()

    def __init__(self, model: RulModel) -> None:
        super().__init__(model)
        self.captions = RulCaptions(model)

    def inspect(self, source: Source) -> None:
        reader.inspect_training(source, self.config)

    def benchmark_options(self, source: Source) -> dict[str, Any]:
        if self.config.cap or not nasa_role(locate(source, "train").name):
            return {}
        return {"cap": cast(RulModel, self.model).benchmark_cap}

    def read_training(self, source: Source) -> Fleet:
        return screen(reader.open_training(source, self.config), self.config, source.name)

    def find_test(self, source: Source) -> TestSet | None:
        return self.read_test(source) if reader.has_test(source) else None

    def read_test(self, source: Source) -> TestSet:
        return TestFleet(screen(reader.read_test(source, self.config), self.config, source.name))
