"""Which file of a data set is which: `train_FD004.txt`, `test_FD004.txt`, `RUL_FD004.txt`.

Any table format will do, and a folder that holds one data set needs no subset in its names.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from fedphm.errors import DataError, WrongKindError
from fedphm.source import Source

Role = Literal["train", "test", "rul"]

DEFAULT_SUBSET = "FD004"
_NAME = re.compile(r"(train|test|rul)(?:_([^.]+))?\.(?:txt|csv|tsv|parquet)(?:\.gz)?", re.I)


class _Name(NamedTuple):
    role: str
    subset: str


def locate(source: Source, role: Role) -> Path:
    """`source` itself if it is a file, or else the file in it that plays `role`."""
    if not source.path.is_dir():
        named = _parse(source.path).subset
        if source.subset and re.fullmatch(r"FD\d+", named) and named != source.subset.upper():
            raise DataError(f"{source.path} is not of subset {source.subset}; drop one of the two")
        return source.path
    if path := find(source, role):
        return path
    kind = DataError if _listing(source.path) else WrongKindError
    subset = _subset(source)
    raise kind(
        f"{source.path} holds no {role}{subset and '_'}{subset}.txt, nor a .csv, .tsv or .parquet "
        "of that name; give the path of the file itself"
    )


def find(source: Source, role: Role) -> Path | None:
    """The file that plays `role` in the folder `source`."""
    return _only(source.path, _Name(role, _subset(source)))


def labels_beside(path: Path) -> Path | None:
    """The RUL file that goes with `path`, if that is a test file."""
    role, subset = _parse(path)
    return _only(path.parent, _Name("rul", subset)) if role == "test" else None


def _parse(path: Path) -> _Name:
    found = _NAME.fullmatch(path.name)
    return _Name(found[1].lower(), (found[2] or "").upper()) if found else _Name("", "")


def _listing(folder: Path) -> dict[Path, _Name]:
    return {path: name for path in sorted(folder.glob("*")) if (name := _parse(path)).role}


def _subset(source: Source) -> str:
    subsets = {name.subset for name in _listing(source.path).values()}
    choices = ", ".join(sorted(subset or "one without a name" for subset in subsets))
    if source.subset:
        if subsets and source.subset.upper() not in subsets:
            raise DataError(f"{source.path} holds no subset {source.subset}; it has {choices}")
        return source.subset.upper()
    if not subsets or DEFAULT_SUBSET in subsets:
        return DEFAULT_SUBSET
    if len(subsets) > 1:
        raise DataError(
            f"{source.path} holds several subsets, {choices}; choose one with --subset, "
            "or in a node's config with subset under [data]"
        )
    return subsets.pop()


def _only(folder: Path, wanted: _Name) -> Path | None:
    paths = [path for path, name in _listing(folder).items() if name == wanted]
    # `gunzip --keep` leaves the archive beside the file.
    paths = [path for path in paths if not (path.suffix == ".gz" and path.with_suffix("") in paths)]
    if len(paths) > 1:
        raise DataError(f"{folder} holds both {paths[0].name} and {paths[1].name}; remove one")
    return paths[0] if paths else None
