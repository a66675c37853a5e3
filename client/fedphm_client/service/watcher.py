"""Keeping the forecasts up with the data and the model, and keeping the last good ones."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

import pandas as pd

from fedphm import load_model
from fedphm.errors import is_expected, message_of
from fedphm.gear.model import TrainedGearModel
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.records import Records
from fedphm.source import Source
from fedphm.task import TrainedModel
from fedphm_client.deliveries import trained_at
from fedphm_client.inputs import Inputs
from fedphm_client.service.outlook import Outlook
from fedphm_client.service.schema import ModelName, Review
from fedphm_client.service.trust import review

log = logging.getLogger(__name__)

_LOOK = 0.5  # seconds between looks at the files
_MOST_UNSETTLED = 20  # looks for which files that keep changing are given time
_AGAIN = 5, 60  # seconds until a source that cannot tell is read again: a file, a database server
_IDLE_SHARE = 10  # and at least this many times as long as reading it took


@dataclass
class Edition:
    """All that follows from one model and one reading of the data."""

    trained: TrainedModel
    name: ModelName
    source: Source
    results: Outlook | pd.DataFrame
    """A fleet's forecasts, or a gear model's grades."""
    model_version: object
    review: Review | None = None
    review_wanted: bool = False
    reviewed: threading.Event = field(default_factory=threading.Event)

    def follows_from(self, model_version: object, source: Source, records: Records) -> bool:
        return (
            (self.model_version, self.source) == (model_version, source)
            and isinstance(self.results, Outlook)
            and self.results.records.fingerprint == records.fingerprint
        )


class Watcher:
    """One thread does all the slow work, in `run`. Others only read what it has finished."""

    def __init__(self, find: Callable[[], Inputs]) -> None:
        self._find, self.inputs = find, find()
        self.model: tuple[TrainedModel, ModelName] | None = None
        """The newest, even if there is no data to use it on."""
        self.edition: Edition | None = None
        self.read_at = datetime.now(UTC)
        self.fault: str | None = None
        self.tried = threading.Event()
        self._woken = threading.Event()
        self._seen: object = None
        self._read: object = None
        self._due, self._pause, self._unsettled = 0.0, _LOOK, 0

    def run(self) -> NoReturn:
        while True:
            self.look()
            self._woken.wait(self._pause)
            self._woken.clear()

    def look(self) -> None:
        try:
            self._refresh()
        except Exception as error:
            expected = is_expected(error)
            cause = message_of(error) if expected else f"{type(error).__name__}: {error}"
            if cause != self.fault:
                what = "keeping the last forecasts" if self.edition else "no forecasts yet"
                log.warning("%s: %s", what, cause, exc_info=not expected)
            self.fault = cause
        self.tried.set()
        if (edition := self.edition) and edition.review_wanted and not edition.review:
            edition.review = review(edition.trained, edition.source)
            edition.reviewed.set()

    def review(self, edition: Edition, patience: float) -> Review | None:
        """It costs more than the forecasts do, so it is only worked out once it is asked for."""
        edition.review_wanted = True
        self._woken.set()
        edition.reviewed.wait(patience)
        return edition.review

    def _refresh(self) -> None:
        self.inputs = inputs = self._find()
        path, source = inputs.model_file(), inputs.source
        model = path, path.stat().st_mtime_ns
        start = time.thread_time()
        state = model, source, (version := source.version())
        self._pause = max(_LOOK, _IDLE_SHARE * (time.thread_time() - start))  # a folder may be vast
        settled, self._seen = state == self._seen, state
        self._unsettled = 0 if settled else self._unsettled + 1
        if self.edition and 0 < self._unsettled < _MOST_UNSETTLED:
            return  # an export may be half written
        if state == self._read and version and not self.fault:
            self.read_at = datetime.now(UTC)
        elif state != self._read or time.monotonic() > self._due:
            self._read, self._unsettled, start = state, 0, time.monotonic()
            try:
                self._load(path, source, model)
            finally:
                least = _AGAIN[version is None and not source.files()]
                self._due = (now := time.monotonic()) + max(least, _IDLE_SHARE * (now - start))
            self.read_at, self.fault = datetime.now(UTC), None

    def _load(self, path: Path, source: Source, model: object) -> None:
        trained = load_model(path)
        self.model = trained, (name := _name(trained, path))
        if isinstance(trained, TrainedGearModel):
            self.edition = Edition(trained, name, source, trained.grade(source), model)
            return
        assert isinstance(trained, TrainedRulModel)
        records, last = trained.open(source), self.edition
        if not (last and last.follows_from(model, source, records)):
            outlook = Outlook(trained, records)
            self.edition = Edition(trained, name, source, outlook, model)
            log.info("forecast %d engines with model %s", len(outlook.units), name.run)


def _name(trained: TrainedModel, path: Path) -> ModelName:
    config, reach = trained.task.config, {}
    if isinstance(trained, TrainedRulModel):
        reach = {"time_unit": trained.model.time_unit, "horizon": trained.model.horizon}
    return ModelName(
        run=trained.provenance.run or path.resolve().parent.name,
        name=config.model,
        task=config.task,
        date=trained_at(path),
        simulated=trained.simulated,
        **reach,
    )
