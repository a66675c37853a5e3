"""Print constraints for pip, from pyproject.toml.

python deploy/pins.py lowest    each dependency at its lower bound
python deploy/pins.py lock      all that this environment installed for fedphm, at its version
"""

import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
NEEDED = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["postgresql"]
FOR_GPUS = ("cuda-", "nvidia-", "triton")  # of PyPI's torch; the image has the CPU build


def lowest() -> set[str]:
    return {
        f"{requirement.name}=={bound.version}"
        for requirement in map(Requirement, NEEDED)
        for bound in requirement.specifier
        if bound.operator == ">="
    }


def lock() -> set[str]:
    pins, seen, waiting = set(), set(), list(map(Requirement, NEEDED))
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        installed = distribution(wanted.name)
        pins.add(f"{canonicalize_name(wanted.name)}=={installed.version.partition('+')[0]}")
        for each in map(Requirement, installed.requires or ()):
            extras = ({"extra": extra} for extra in ("", *wanted.extras))
            needed = not each.marker or any(map(each.marker.evaluate, extras))
            if needed and not each.name.startswith(FOR_GPUS):
                waiting.append(each)
    return pins


if __name__ == "__main__":
    print(*sorted({"lowest": lowest, "lock": lock}[sys.argv[1]]()), sep="\n")
