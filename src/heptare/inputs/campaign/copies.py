"""Reads one campaign from several copies, made at different times or resumed separately."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.records import lines_of, record_files
from heptare.core.spec import CAMPAIGN_FILE, Campaign, read_campaign


def campaign_in(folders: Sequence[Path]) -> Campaign:
    first, *others = map(read_campaign, folders)
    for folder, other in zip(folders[1:], others, strict=True):
        # An admin who moves a campaign may have to correct these paths.
        if replace(other, prefix=first.prefix, pack=first.pack, scratch=first.scratch) != first:
            raise InputError(
                f"{folders[0]} and {folder} have one ID, and their {CAMPAIGN_FILE} differ",
                "restore the one that was edited, or analyze them one at a time",
            )
    return first


def distinct_record_files(folders: Sequence[Path]) -> list[Path]:
    """List the files of all folders, oldest first. A file that another continues is left out."""
    by_attempt: dict[str, list[Path]] = defaultdict(list)
    for folder in sorted(folders):
        for path in record_files(folder):
            copies = by_attempt[path.name.removesuffix(".gz")]
            if not any(_is_start_of(path, other) for other in copies):
                copies[:] = [*(other for other in copies if not _is_start_of(other, path)), path]
    return [path for name in sorted(by_attempt) for path in by_attempt[name]]


def _is_start_of(short: Path, long: Path) -> bool:
    lines = itertools.chain(lines_of(long, lambda _: None), itertools.repeat(b""))
    return all(next(lines).startswith(line) for line in lines_of(short, lambda _: None))
