"""What an airline lets the server ask of its node. The node enforces it."""

from pydantic import Field, field_validator

from fedphm.config import RunConfig
from fedphm.document import Document
from fedphm.errors import RefusalCode, RefusalError
from fedphm.registry import TASKS


class Policy(Document):
    tasks: tuple[str, ...] = Field(tuple(TASKS), min_length=1)
    max_rounds: int = Field(1000, ge=1)
    max_local_epochs: int = Field(200, ge=1)
    max_parameters: int = Field(1_000_000, ge=1)
    min_rows: int = Field(10, ge=1)
    """No statistic over fewer rows leaves the node."""
    require_secure_aggregation: bool = False

    @field_validator("tasks")
    @classmethod
    def _check_tasks(cls, tasks: tuple[str, ...]) -> tuple[str, ...]:
        if not set(tasks) <= TASKS.keys():
            raise ValueError(f"the tasks are {' and '.join(TASKS)}")
        return tasks

    def check_run(self, config: RunConfig, round_number: int) -> None:
        if config.task not in self.tasks:
            raise _refusal(f"does not allow the task {config.task}")
        if (rounds := max(config.rounds, round_number)) > self.max_rounds:
            raise _refusal(f"allows {self.max_rounds} rounds (max_rounds), not {rounds}")
        if config.local_epochs > self.max_local_epochs:
            raise _refusal(
                f"allows {self.max_local_epochs} epochs a round (max_local_epochs), "
                f"not {config.local_epochs}"
            )
        self.check_masked(config.secure_aggregation)

    def check_masked(self, masked: bool) -> None:
        if self.require_secure_aggregation and not masked:
            raise _refusal("requires --secure-aggregation (require_secure_aggregation)")

    def check_size(self, parameters: int) -> None:
        if parameters > self.max_parameters:
            raise _refusal(
                f"allows {self.max_parameters} parameters (max_parameters), not {parameters}"
            )

    def check_rows(self, rows: int) -> None:
        if rows < self.min_rows:
            raise _refusal(f"does not allow training on under {self.min_rows} rows (min_rows)")


def _refusal(what: str) -> RefusalError:
    return RefusalError(RefusalCode.POLICY, f"its policy {what}")
