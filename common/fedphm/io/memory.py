"""Refusing work that cannot fit in memory. Linux would rather grant it, and then kill unheard."""

import re
from contextlib import suppress
from pathlib import Path

from fedphm.errors import FedphmError

_PROC, _CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
_WORTH_ASKING = 100_000_000  # bytes


def require_memory(size: int, what: str) -> None:
    """Raise unless `size` more bytes can be had, as far as the system tells."""
    if size > _WORTH_ASKING and size > (free := min(_rooms(), default=size)):
        raise FedphmError(
            f"out of memory: {what} needs about {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB is "
            "free; free some, raise the container's limit, or give it less data at a time"
        )


def _rooms() -> list[int]:
    """The bytes left on the machine, and in each control group that holds this process."""
    rooms = []
    with suppress(OSError):
        machine = (_PROC / "meminfo").read_text()
        swap = _figure(machine, "SwapFree:") * 1024
        rooms.append(_figure(machine, "MemAvailable:") * 1024 + swap)
        own = Path((_PROC / "self/cgroup").read_text().rpartition("::/")[2].strip())
        for group in (_CGROUPS / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # it has no limit
                limit = int((group / "memory.max").read_text())
                rooms.append(limit - _figure((group / "memory.stat").read_text(), "anon") + swap)
    return rooms


def _figure(listing: str, name: str) -> int:
    if not (found := re.search(rf"^{name} +(\d+)", listing, re.M)):
        raise OSError(f"the system does not state {name}")
    return int(found[1])
