"""`fedphm server --every`: run after run, each in its own folder.

The folders are the schedule's only state, so it goes on from wherever a restart finds them.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from flwr.serverapp import Grid

from fedphm.errors import FedphmError, is_expected, message_of
from fedphm.views.text import duration_text
from fedphm_server.dashboard.report import write_report
from fedphm_server.federation.delivery import Delivery, abandon
from fedphm_server.job import Job
from fedphm_server.run_folder import RunFolder
from fedphm_server.server_app import cause_of
from fedphm_server.service import Service, folder_name, start_of

log = logging.getLogger(__name__)

Plan = Callable[[Path], Job]
"""The job for a folder: the run that has begun there, or else a new one."""

_PAUSE = 0.25  # seconds between looks for a node that missed the model


class Schedule:
    def __init__(self, service: Service, plan: Plan, grid: Grid, run: Callable[[Job], None]):
        assert service.history is not None
        assert service.every is not None
        self._service, self._history, self._every = service, service.history, service.every
        self._plan, self._grid, self._run = plan, grid, run

    def keep(self) -> None:
        """Until the process is stopped."""
        latest = next(reversed(self._service.folders()), None)
        if latest and not (latest.finished or latest.failure()):
            self._attempt(latest)
        elif latest and latest.finished:
            self._complete(latest)
        due = start_of(latest) + self._every if latest else datetime.now(UTC)
        while True:
            self._wait_until(due)
            folder = RunFolder(self._history / folder_name(datetime.now(UTC)))
            self._attempt(folder)
            due = start_of(folder) + self._every

    def _attempt(self, folder: RunFolder) -> None:
        log.info("scheduled run: %s", folder.path)
        try:
            self._run(self._plan(folder.path))
        except Exception as error:
            cause, expected = message_of(error), is_expected(error)
            log.error("the run in %s failed: %s", folder.path, cause, exc_info=not expected)
            with suppress(FedphmError, OSError):  # the disk may be what failed
                folder.give_up(cause_of(error))
                if not folder.finished and (checkpoint := folder.stored()):
                    abandon(self._grid, checkpoint)

    def _complete(self, folder: RunFolder) -> None:
        """Write the report of a run that was killed between its summary and that."""
        with suppress(FedphmError):  # a new run will say what is wrong with the options
            job = self._plan(folder.path)
            job.recall()
            write_report(job)

    def _wait_until(self, due: datetime) -> None:
        if (left := (due - datetime.now(UTC)).total_seconds()) <= 0:
            return
        log.info("next run at %s UTC, in %s", f"{due:%Y-%m-%d %H:%M:%S}", duration_text(left))
        self._service.next_start, delivery = due, self._latest_delivery()
        while datetime.now(UTC) < due:
            if delivery and delivery.owed and (reached := delivery.offer(only_owed=True)):
                log.info("sent the latest model to %s", ", ".join(sorted(reached)))
            time.sleep(_PAUSE)
        self._service.next_start = None

    def _latest_delivery(self) -> Delivery | None:
        folder = next((each for each in self._service.folders()[::-1] if each.finished), None)
        try:
            if folder and (checkpoint := folder.stored()):
                return Delivery(self._grid, checkpoint, folder)
        except (FedphmError, OSError) as error:
            log.warning("the latest model cannot be handed over: %s", error)
        return None
