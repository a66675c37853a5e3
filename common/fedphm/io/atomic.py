"""Writing files so that a crash or a full disk never leaves half of one, and locking them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedphm.errors import FedphmError

PARTIAL = ".partial"


def write_atomically(
    path: Path, content: bytes | str, *, private: bool = False, durable: bool = True
) -> None:
    """Replace `path` in one step. A private file is mode 0600 from its first byte, and one that
    is not `durable` may be lost in a power cut."""
    draft = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    mode = 0o600 if private else 0o666
    with writing(path):
        try:
            draft.unlink(missing_ok=True)
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def exclusive(lock: Path, if_taken: str, *, wait: float = 0) -> Iterator[None]:
    """Hold a lock that ends with the process, or raise `if_taken`."""
    try:
        held = FileLock(lock).acquire(timeout=wait)
    except Timeout:
        raise FedphmError(if_taken) from None
    with held:
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedphmError(f"cannot write {path}: {error.strerror}") from error
