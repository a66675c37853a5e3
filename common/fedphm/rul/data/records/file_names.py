"""Which file of a data set is which: `train_FD004.txt`, `test_FD004.txt`, `RUL_FD004.txt`.

Any table format will do, and a folder that holds one data set needs no subset in its names.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from fedphm.errors import DataError
from fedphm.source import Source

Role = Literal["train", "test", "rul"]

DEFAULT_SUBSET = "FD004"
_NAME = re.compile(r"(train|test|rul)(?:_([^.]+))?\.(?:txt|csv|tsv|parquet|xlsx)(?:\.gz)?", re.I)


class _Name(NamedTuple):
    role: str
    subset: str


def locate(source: Source, role: Role) -> Source:
    """The file that plays `role`, if `source` is the folder of a data set, and else `source`."""
    if not isinstance(path := source.path, Path):
        return source
    if not is_data_set(source):
        named = _parse(path).subset
        if source.subset and re.fullmatch(r"FD\d+", named) and named != source.subset.upper():
            raise DataError(f"{path} is not of subset {source.subset}; drop one of the two")
        return source
    subset = _subset(path, source.subset)
    if file := _only(path, _Name(role, subset)):
        return source.model_copy(update={"path": file})
    raise DataError(
        f"{path} holds no {role}{subset and '_'}{subset}.txt, nor a .csv, .tsv or .parquet "
        "of that name; give the path of the file itself"
    )


def is_data_set(source: Source) -> bool:
    """Whether it is a folder of files with roles, as opposed to one of exports or partitions."""
    return isinstance(source.path, Path) and bool(_listing(source.path))


def holds(source: Source, role: Role) -> bool:
    path = source.path
    return isinstance(path, Path) and bool(_only(path, _Name(role, _subset(path, source.subset))))


def labels_beside(source: Source) -> Path | None:
    """The RUL file that goes with `source`, if that is a test file."""
    if not isinstance(path := source.path, Path):
        return None
    role, subset = _parse(path)
    return _only(path.parent, _Name("rul", subset)) if role == "test" else None


def _parse(path: Path) -> _Name:
    found = _NAME.fullmatch(path.name)
    return _Name(found[1].lower(), (found[2] or "").upper()) if found else _Name("", "")


def _listing(folder: Path) -> dict[Path, _Name]:
    return {path: name for path in sorted(folder.glob("*")) if (name := _parse(path)).role}


def _subset(folder: Path, chosen: str | None) -> str:
    subsets = {name.subset for name in _listing(folder).values()}
    choices = ", ".join(sorted(subset or "one without a name" for subset in subsets))
    if chosen:
        if subsets and chosen.upper() not in subsets:
            raise DataError(f"{folder} holds no subset {chosen}; it has {choices}")
        return chosen.upper()
    if not subsets or DEFAULT_SUBSET in subsets:
        return DEFAULT_SUBSET
    if len(subsets) > 1:
        raise DataError(
            f"{folder} holds several subsets, {choices}; choose one with --subset, "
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
