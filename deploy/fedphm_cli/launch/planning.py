"""From the arguments of `fedphm server`, and its coordinator's folder, to a `Job`."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from fedphm.config import FEWEST_SECURE_NODES, OPERATIONAL, ROBUST_STRATEGIES, RunConfig
from fedphm.errors import ConfigError
from fedphm.registry import load_task
from fedphm.source import Source
from fedphm_cli.launch import jobs
from fedphm_cli.options.run import RunOptions
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.hosting.home import SERVER_FILE, Home
from fedphm_server.job import BY_MEMBERS, Job, SupersededError
from fedphm_server.run_folder import RunFolder

log = logging.getLogger(__name__)

SERVER_WAIT = 3 * 86_400


@dataclass(frozen=True)
class Planner:
    home: Home
    options: RunOptions
    data: Source | None
    test: Source | None
    scheduled: bool = False

    def start_or_resume(self, out: Path) -> Job:
        stored = RunFolder(out).stored()
        return self.job(out, resume=bool(stored and stored.begun))

    def check_schedule(self, out: Path) -> None:
        """Raise at the start what would fail every run, some of them a month from now."""
        if RunFolder(out).stored():
            raise ConfigError(f"{out} holds a single run; with --every, --out is a folder of runs")
        config = self._config(self._given(None))
        Job(load_task(config), RunFolder(out), data=self.data, test_data=self.test).starting_point()
        out.mkdir(parents=True, exist_ok=True)

    def job(self, out: Path, *, resume: bool) -> Job:
        given = self._given(jobs.stored_run(out, resume))
        members = self._members()
        job = Job(
            load_task(self._config(given)),
            RunFolder(out),
            resume=resume,
            data=self.data,
            test_data=self.test,
            automatic=tuple(name for name in BY_MEMBERS if name not in given.values),
            revoked=self.home.membership.revoked,
            last_summary=self.home.last_summary,
            scheduled=self.scheduled,
        )

        def check_plan() -> None:
            nonlocal members
            before, members = members, self._members()
            if "nodes" in job.automatic and members not in (0, before):
                log.info("the members have changed, and are now %d", members)
                try:
                    raise SupersededError(self.job(out, resume=resume))
                except ConfigError as error:
                    log.warning("still waiting, since they will not do: %s", error)

        job = replace(job, check_plan=check_plan)
        job.starting_point()
        if not job.folder.finished:
            _say_what_the_server_sees(job.task.config)
        return job

    def _given(self, stored: Checkpoint | None) -> RunOptions:
        """A resumed run keeps its options, whatever has been written in `server.toml` since."""
        place = f"{self.home.path / SERVER_FILE} [run]"
        table = RunOptions.from_table(Home.open(self.home.path).settings.run, place)
        options = self.options.only(OPERATIONAL) if stored and self.scheduled else self.options
        if stored and options.values.get("task", stored.config.task) == stored.config.task:
            still_open = set() if stored.fingerprints else set(stored.automatic)
            kept = RunOptions(stored.config.model_dump(exclude=still_open), {})
            return options.over(table.only(OPERATIONAL)).over(kept)
        tables_task = table.values.get("task", RunConfig.model_fields["task"].default)
        if options.values.get("task", tables_task) != tables_task:
            table = table.only(table.values.keys() - {"model"})  # a model belongs to one task
        return options.over(table)

    def _config(self, given: RunOptions) -> RunConfig:
        members = self._members()
        defaults = {"wait": SERVER_WAIT} | ({"nodes": members} if members else {})
        plain = given.resolve(defaults)
        return given.resolve(defaults | {"secure_aggregation": not _obstacle_to_masks(plain)})

    def _members(self) -> int:
        states = self.home.membership.states().values()
        return sum(state not in ("revoked", "expired") for state in states)


def _obstacle_to_masks(config: RunConfig) -> str | None:
    if config.strategy in ROBUST_STRATEGIES:
        return f"--strategy {config.strategy} compares single updates"
    if config.nodes < FEWEST_SECURE_NODES:
        return f"it needs {FEWEST_SECURE_NODES} nodes"
    return None


def _say_what_the_server_sees(config: RunConfig) -> None:
    if config.secure_aggregation:
        log.info("secure aggregation is on: the server will see %s", config.disclosure)
    else:
        why = _obstacle_to_masks(config) or "this run's options say so"
        log.warning(
            "secure aggregation is off (%s): the server will see %s", why, config.disclosure
        )
