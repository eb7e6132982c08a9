"""The shipped plans and macros that `heptare init --from` hands out."""

import re
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.shipped import shipped
from heptare.plan.suggestion import closest

PATTERNS = ("site-config/*.toml", "analysis/*.C", "analysis/*.py", "jobs/workloads/*/*.C")
COMMENT_MARK = re.compile(r'^(#|//|""")\s?')
QUOTED_PATH = re.compile(r'"([\w.][\w./-]*)"')
RECIPE = re.compile(r"\bcontainers/[\w.-]*\w")
LINE_WIDTH = 100


def catalogue() -> dict[str, Path]:
    """A plan goes by its name without .toml, and a macro by its file's name."""
    paths = [path for pattern in PATTERNS for path in sorted(shipped("").glob(pattern))]
    return {path.name.removesuffix(".toml"): path for path in paths}


def find(name: str) -> Path:
    known = catalogue()
    for listed_name, path in known.items():
        if name.lower() in (listed_name.lower(), path.name.lower(), path.stem.lower()):
            return path
    cause = f'heptare has no plan or macro "{name}"'
    guess = closest(name, known)
    fix = f'did you mean "{guess}"? These are all:' if guess else "name one of these:"
    raise InputError(cause, "\n".join([fix, *choices()]))


def choices() -> Iterator[str]:
    """A line for each plan and macro."""
    known = catalogue()
    column = max(map(len, known))
    for name, path in known.items():
        lead = f"    {name:{column}}  "
        yield lead + textwrap.shorten(_summary(path), LINE_WIDTH - len(lead), placeholder=" ...")


def _summary(path: Path) -> str:
    """The first sentence of the comment with which the file begins."""
    lines = []
    for line in path.read_text(encoding="utf-8").splitlines():
        text = COMMENT_MARK.sub("", line).strip()
        if not text or not COMMENT_MARK.match(line):
            break
        lines.append(text)
    return re.split(r"(?<=\.) ", " ".join(lines))[0].rstrip(":")


def needed_by(source: Path) -> dict[Path, Path]:
    """The shipped files that a file names, and those that they name, by their place beside it."""
    needed: dict[Path, Path] = {}
    unread = [source]
    while unread:
        for place, path in _named_in(unread.pop()):
            if path.is_file() and path != source and place not in needed:
                needed[place] = path
                unread.append(path)
    return needed


def _named_in(path: Path) -> Iterator[tuple[Path, Path]]:
    text = path.read_text(encoding="utf-8")
    names = QUOTED_PATH.findall(text)
    if path.suffix == ".C" and (workload := path.with_name("workload.toml")).is_file():
        names += tomllib.loads(workload.read_text(encoding="utf-8"))["inputs"]
    yield from ((Path(name), path.parent / name) for name in names if ".." not in name)
    yield from ((Path(name), shipped(name)) for name in RECIPE.findall(text))
