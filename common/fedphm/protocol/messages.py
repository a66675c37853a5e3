"""The message contract between the ServerApp and the ClientApp.

A request carries all that is needed to answer it, but for the run's statistics, which a node is
sent once. Each travels as one byte string, since stock Flower makes an HTTP request of every array.
"""

from typing import Any, Literal, Self

from flwr.app import ConfigRecord, RecordDict
from pydantic import ConfigDict, Field

from fedphm.document import Document
from fedphm.io.bundle import pack, unpack
from fedphm.protocol.enrolment import NodeName
from fedphm.protocol.postprocessors import AnyPostProcessor
from fedphm.protocol.sums import Schema
from fedphm.types import Arrays

RECORD = "fedphm"
NEXT_KEYS = "next_keys"
"""The record in which secure aggregation makes the keys of the sum to come."""

Kind = Literal[
    "join",
    "prepare",  # a query before training
    "stats",  # here are the pooled statistics
    "measure",  # train, and report only the update's length
    "train",
    "validate",
    "calibrate",  # a query after training
    "deliver",
    "abandon",  # the run has ended without a model
]


class _Envelope(Document):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    run: str = Field(pattern=r"^[0-9A-Za-z-]{1,64}$")
    kind: Kind
    round: int = Field(ge=0)
    arrays: Arrays = Field(default_factory=dict, exclude=True)

    def to_bytes(self) -> bytes:
        return pack(self.model_dump(mode="json"), self.arrays)

    @classmethod
    def from_bytes(cls, content: object) -> Self:
        """Raises `ValueError` unless `content` is a well-formed message of this class."""
        if not isinstance(content, bytes):
            raise ValueError("not a fedphm message")
        header, arrays = unpack(content)
        return cls.model_validate({**header, "arrays": arrays})

    def to_content(self) -> RecordDict:
        return RecordDict({RECORD: ConfigRecord({RECORD: self.to_bytes()})})

    @classmethod
    def from_content(cls, content: RecordDict) -> Self:
        return cls.from_bytes(content.config_records.get(RECORD, ConfigRecord()).get(RECORD))


class Request(_Envelope):
    """`arrays` holds `weights`, `stats/…` or `arguments/…`, or for `deliver` the `model` file."""

    config: dict[str, Any]
    query: str = ""
    expects: Schema = Field(default_factory=dict)
    postprocessors: tuple[AnyPostProcessor, ...] = ()
    fingerprint: str = ""
    """For `join`: the data that this node has used in the run so far."""
    late: bool = False
    """For `stats`: they were pooled without this node."""


class Reply(_Envelope):
    """`arrays` holds the sums that the request `expects`."""

    name: NodeName
    seconds: float = Field(ge=0, le=1e9)
    fingerprint: str = Field("", pattern=r"^[0-9a-f]{0,64}$")
    simulated: bool = False
