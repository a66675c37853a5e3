"""The exception tree. Every message is written for the user: place, cause and remedy."""

import errno
import os
from enum import IntEnum


class FedphmError(Exception):
    """Something that the user can put right. The command prints it without a traceback."""


class ConfigError(FedphmError):
    """An option or a config file is wrong."""


class DataError(FedphmError):
    """A data, model or checkpoint file cannot be used."""


class WrongKindError(DataError):
    """The data is not this task's kind at all, as opposed to being a faulty file of that kind."""


class FederationError(FedphmError):
    """The run, or this node's part in it, cannot go on."""


class RefusalCode(IntEnum):
    """Why a node declines a request. Sent as the Flower error code, above Flower's own."""

    FAILED = 100
    POLICY = 101
    BAD_DATA = 102
    CHANGED_DATA = 103
    MISFIT = 104
    UNCOVERED = 105
    """The node came after the statistics were pooled, and its data is unlike theirs."""

    @classmethod
    def about_data(cls) -> tuple[RefusalCode, ...]:
        """Those after which a node reads its data anew, if it joins again."""
        return cls.BAD_DATA, cls.CHANGED_DATA, cls.MISFIT, cls.UNCOVERED


class RefusalError(FedphmError):
    """A node declines a request.

    Only `reason` is sent to the server, so it holds no reading, engine id or path.
    `detail` stays in the node's own log.
    """

    def __init__(self, code: RefusalCode, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.code = code
        self.reason = reason


_NO_MEMORY = ("can't allocate memory", "can't start new thread")  # torch's and Python's words


def is_expected(error: BaseException) -> bool:
    """Whether it is no fault of the program's, and so gets a message instead of a traceback."""
    return isinstance(error, FedphmError | OSError) or is_out_of_memory(error)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return any(words in str(error) for words in _NO_MEMORY)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def message_of(error: BaseException) -> str:
    if is_out_of_memory(error):
        return "out of memory; free some, use a machine with more, or give it less data at a time"
    if isinstance(error, OSError):
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return f"{place}{error.strerror or error}"
    return str(error)
