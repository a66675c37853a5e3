"""Leaving out the parts of its libraries that the command never uses, to start sooner.

Only the command does this. A program that imports `fedphm` gets its libraries whole.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import ModuleType

_DEFERRED = {
    "requests",  # for Flower's telemetry
    "torch._meta_registrations",  # for torch's compiler
    "torch._native",  # kernels for GPUs
}
"""Each loads when something in it is first used, instead of when it is imported."""
_TRIED_TORCH = "2.16."  # its modules import each other in circles, so another may need its order

_FLOWERS_DATABASE = {
    "flwr.server.superlink.linkstate.sql_linkstate": "SqlLinkState",
    "flwr.supercore.object_store.sql_object_store": "SqlObjectStore",
}
"""Flower imports these classes by name, with SQLAlchemy and Alembic. Our state is in memory."""


class _Deferring:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _DEFERRED or (name.startswith("torch.") and not _torch_is_tried()):
            return None
        if (spec := PathFinder.find_spec(name, path, target)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def _torch_is_tried() -> bool:
    return str(sys.modules["torch"].__version__).startswith(_TRIED_TORCH)


def defer_unused() -> None:
    sys.meta_path.insert(0, _Deferring)
    for module, name in _FLOWERS_DATABASE.items():
        stand_in = ModuleType(module)
        setattr(stand_in, name, None)
        sys.modules.setdefault(module, stand_in)


def load_node() -> None:
    """Import all that a node needs, so that those which are forked afterwards share it."""
    import_module("torch")  # first, since it inspects every loaded module, which wakes the deferred
    import_module("fedphm_client.node")
    import_module("httpcore")  # which httpx loads at its first use
    import_module("scipy.linalg")  # for averages along histories
