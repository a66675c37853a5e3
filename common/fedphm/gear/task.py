"""Gear-pitting severity as a federated task, after Liu (2023)."""

import logging
from dataclasses import replace
from pathlib import Path

from fedphm.gear.config import GearConfig
from fedphm.gear.data.manifest import Manifest, check_kind, read_manifest
from fedphm.gear.data.recordings import Recordings
from fedphm.gear.data.simulator import RECORDINGS, simulate_gearbox
from fedphm.gear.data.splits import holders, withheld
from fedphm.gear.evaluation.captions import GearCaptions
from fedphm.gear.evaluation.test_recordings import TestRecordings
from fedphm.gear.model import TrainedGearModel
from fedphm.gear.models.mlp import Ensemble
from fedphm.io.cache import cached_folder
from fedphm.source import Source
from fedphm.task import Task, TestSet
from fedphm.types import Metrics
lazy from fedphm.gear.evaluation.boosting import boosting_metrics

log = logging.getLogger(__name__)


class GearDemo:
    def source(self) -> Source:
        log.warning("using a SIMULATED gearbox, which supports no claim about accuracy")
        return Source(path=cached_folder("simulated-gearbox", simulate_gearbox))

    def simulate(self, folder: Path, *, size: int | None, seed: int) -> None:
        simulate_gearbox(folder, recordings=size or RECORDINGS, seed=seed)


class GearTask(Task):
    config: GearConfig
    trained, demo = TrainedGearModel, GearDemo()

    def __init__(self, model: Ensemble) -> None:
        super().__init__(model)
        self.captions = GearCaptions(model.config)

    def inspect(self, source: Source) -> None:
        check_kind(source)

    def read_training(self, source: Source) -> Recordings:
        manifest, identity = self._manifest(source), ""
        if share := source.share:
            identity = manifest.identity
            manifest = manifest.select(~withheld(manifest, self.config))
            holder = holders(manifest, self.config.partition, share.of)
            manifest = manifest.select(holder == share.index)
        return replace(manifest.load(self.config), identity=identity)

    def find_test(self, source: Source) -> TestSet | None:
        manifest = self._manifest(source)
        test = manifest.select(withheld(manifest, self.config))
        return self._test_set(test) if len(test) else None

    def read_test(self, source: Source) -> TestSet:
        return self._test_set(self._manifest(source))

    def baselines(self, source: Source, test: TestSet) -> dict[str, Metrics]:
        assert isinstance(test, TestRecordings)
        manifest = self._manifest(source)
        training = manifest.select(~withheld(manifest, self.config)).load(self.config)
        return {"gradient boosting": boosting_metrics(training, test.recordings, self.config.seed)}

    def _manifest(self, source: Source) -> Manifest:
        return read_manifest(source, self.config, labelled=True)

    def _test_set(self, manifest: Manifest) -> TestRecordings:
        return TestRecordings(manifest.load(self.config), manifest.origin)
