"""The run options that every task has. Each is defined here once: flag, TOML key and variable."""

from typing import ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fedphm.document import Document

FEWEST_SECURE_NODES = 3
ROBUST_STRATEGIES = ("median", "trimmed-mean", "krum")
# These decide how long and for whom a run waits, so a resumed run may change them.
OPERATIONAL = ("quorum", "round_timeout", "wait")
YEAR = 365 * 86_400


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


Commas = BeforeValidator(_split_commas)


class RunConfig(Document):
    """What a run does. Each task adds its own options, and each model its own defaults."""

    for_prediction: ClassVar[tuple[str, ...]] = ("task", "model", "seed")
    """The options that a model file keeps. The seed tells which data the model withheld."""

    task: str = Field("rul", description="What to learn: rul or gear.")
    model: str = Field("mlp", description="The model: mlp, or trend for rul.")
    nodes: int = Field(4, ge=1, le=1024, description="Nodes to wait for before starting.")
    partition: str = Field(
        "modulo",
        description="How shared data is cut: modulo, lifespan (rul) or speed (gear).",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds weights, splits and batches.")

    strategy: Literal["fedavg", "fedprox", "median", "trimmed-mean", "krum"] = Field(
        "fedprox", description="How updates are combined."
    )
    mu: float = Field(0.01, ge=0, description="Weight of the proximal term; fedavg has none.")
    weighting: Literal["equal", "rows"] = Field("equal", description="A node's weight in the mean.")
    tolerate: int | None = Field(
        None, ge=1, description="Bad nodes that a robust strategy withstands (default: a quarter)."
    )
    server_lr: float = Field(1.0, gt=0, le=10, description="Scales the combined update.")
    server_momentum: float = Field(0.0, ge=0, lt=1, description="Momentum over combined updates.")
    clipping: bool = Field(True, description="Shorten updates far longer than the median.")
    secure_aggregation: bool = Field(
        False, description="Let the server learn only totals (on for `server`, from 3 nodes up)."
    )

    rounds: int = Field(ge=1, le=100_000, description="Rounds of training.")
    local_epochs: int = Field(ge=1, le=10_000, description="Epochs on each node in a round.")
    local_steps: int = Field(0, ge=0, description="Most batches on a node in a round; 0: no limit.")
    patience: int = Field(
        0, ge=0, description="End a node's round after this many epochs without gain; 0: never."
    )
    optimizer: Literal["adam", "sgd"] = Field("adam", description="The nodes' optimizer.")
    batch_size: int = Field(ge=1, description="Rows in a batch.")
    lr: float = Field(gt=0, le=10, description="The nodes' learning rate.")
    lr_schedule: Literal["cosine", "constant"] = Field(
        "cosine", description="How the learning rate moves over the rounds."
    )
    weight_decay: float = Field(0.0, ge=0, description="Decoupled weight decay.")

    quorum: int | None = Field(
        None, ge=1, description="Replies that a round needs (default: a majority)."
    )
    round_timeout: float = Field(600, gt=0, le=YEAR, description="Seconds until a round closes.")
    wait: float = Field(
        60, gt=0, le=YEAR, description="Seconds to wait for nodes (3 days for `server`)."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.quorum is not None and self.quorum > self.nodes:
            raise ValueError(f"--quorum {self.quorum} is more than the {self.nodes} nodes")
        if self.strategy in ROBUST_STRATEGIES:
            self._check_robust()
        elif self.tolerate is not None:
            raise ValueError(f"--tolerate needs --strategy {' or '.join(ROBUST_STRATEGIES)}")
        if self.secure_aggregation and self.nodes < FEWEST_SECURE_NODES:
            raise ValueError(
                f"--secure-aggregation needs at least {FEWEST_SECURE_NODES} nodes: "
                "with fewer, the total gives a node's update away"
            )
        return self

    def _check_robust(self) -> None:
        if self.secure_aggregation:
            raise ValueError(
                f"--strategy {self.strategy} compares single updates, "
                "which --secure-aggregation hides; choose one of the two"
            )
        if self.weighting == "rows":
            raise ValueError(
                f"--strategy {self.strategy} cannot use --weighting rows: "
                "a bad node could claim any number of rows"
            )
        if self.nodes < self._fewest_for_strategy:
            raise ValueError(
                f"--strategy {self.strategy} needs at least {self._fewest_for_strategy} nodes "
                f"to tolerate {self.tolerated} bad, and there are {self.nodes}"
            )

    @property
    def disclosure(self) -> str:
        """What the server sees in this run, for the logs of both sides."""
        if self.secure_aggregation:
            return f"only totals over {FEWEST_SECURE_NODES} or more nodes"
        return "each node's updates, row count and error figures, and statistics of its readings"

    @property
    def proximal_mu(self) -> float:
        return 0.0 if self.strategy == "fedavg" else self.mu

    @property
    def tolerated(self) -> int:
        return self.tolerate or max(1, self.nodes // 4)

    @property
    def replies_needed(self) -> int:
        """The quorum, raised to what the strategy and secure aggregation need to be sound."""
        return max(
            self.quorum or self.nodes // 2 + 1,
            self._fewest_for_strategy,
            FEWEST_SECURE_NODES if self.secure_aggregation else 1,
        )

    @property
    def _fewest_for_strategy(self) -> int:
        if self.strategy not in ROBUST_STRATEGIES:
            return 1
        return 2 * self.tolerated + (3 if self.strategy == "krum" else 1)
