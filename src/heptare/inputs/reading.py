"""Any mix of campaigns, files and folders, to one table of trials."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from heptare.core.errors import InputError
from heptare.core.messages import count, listed
from heptare.core.spec import read_campaign
from heptare.inputs.campaign.reader import read_measurements
from heptare.inputs.doubts import Doubt
from heptare.inputs.files import Input, content_of, is_campaign, printable, walk
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import Measurements, Note
from heptare.inputs.merging import merged
from heptare.inputs.recognition import NotTimingsError
from heptare.inputs.runs import Runs, measurements_of
from heptare.inputs.secret_names import without_secrets
from heptare.inputs.sheets import runs_in
from heptare.inputs.source import Source
from heptare.inputs.table.choices import ColumnChoices


def read_inputs(
    inputs: Sequence[Input],
    decimal: str | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    by_input: bool = False,
) -> Measurements:
    """With `by_input` each input is a campaign to be compared, and its NAME is that campaign's."""
    found = [(given, path) for given in inputs for path in walk(given.path)]
    folders = {path for _, path in found if is_campaign(path)}
    parts = _read_campaigns([pair for pair in found if pair[1] in folders], by_input=by_input)
    files = _Files(decimal, ColumnChoices(columns), sum(len(part.trials) for part in parts))
    others = [pair for pair in found if pair[1] not in folders]
    if by_input:
        for given in inputs:
            files.read([pair for pair in others if pair[0] == given], by_input=True)
    else:
        files.read(others, by_input=False)
    files.columns.check_all_used()
    if files.runs:
        parts.append(without_secrets(measurements_of(files.runs, by_input=by_input)))
    for given in inputs if by_input else inputs[:1]:
        if not parts or (by_input and not any(_has(part, given.label) for part in parts)):
            raise InputError(f"{given.path} holds no timings", "name campaigns, tables or logs")
    whole = merged(parts, by_input=by_input)
    skipped = set(files.no_timings)
    paths = [path for _, path in found if path not in skipped]
    return replace(whole, notes=[*whole.notes, *files.notes()], paths=paths)


def _read_campaigns(found: list[tuple[Input, Path]], *, by_input: bool) -> list[Measurements]:
    """The folders of one campaign are copies of it, and are read together."""
    copies: dict[tuple[str, str], list[tuple[Input, Path]]] = {}
    for given, path in found:
        if given.name and not by_input:
            fix = f'leave out "{given.name}=" before it'
            raise InputError(f"{path} is a campaign, which names its own arms", fix)
        scope = given.label if by_input else ""
        copies.setdefault((scope, read_campaign(path).id), []).append((given, path))
    campaigns: list[Measurements] = []
    for (given, path), *later in copies.values():
        campaigns.append(read_measurements(path, given.label, [copy for _, copy in later]))
        check_trial_count(sum(len(campaign.trials) for campaign in campaigns), path)
    return campaigns


class _Files:
    """The tables and logs that have been read so far."""

    def __init__(self, decimal: str | None, columns: ColumnChoices, trials: int) -> None:
        self.columns = columns
        self.runs: list[Runs] = []
        self.no_timings: list[Path] = []
        self._decimal, self._trials = decimal, trials
        self._copies: list[Path] = []
        self._seen: set[tuple[str | None, bytes]] = set()

    def read(self, found: list[tuple[Input, Path]], *, by_input: bool) -> None:
        stems = _stems([path for _, path in found])
        by_pattern: dict[tuple[Path, str], list[Runs]] = {}
        unread = []
        for given, path in found:
            name, content = None if by_input else given.name, content_of(path)
            identity = (given.label if by_input else name, hashlib.sha256(content).digest())
            if identity in self._seen:
                self._copies.append(path)
                continue
            source = Source(path, "", name, self._decimal, path != given.path, self.columns)
            unnamed = "job" if by_input and path == given.path else stems[path]
            try:
                runs = runs_in(content, source, given.label, unnamed)
            except NotTimingsError:
                if not source.in_folder:
                    raise
                unread.append(path)
                continue
            self._seen.add(identity)
            self.runs += runs
            by_pattern.setdefault(_pattern(path), []).extend(runs)
            self._trials += sum(len(sheet.found) for sheet in runs)
            check_trial_count(self._trials, path)
        self.no_timings += unread
        # A job that was killed leaves a file like those of the others, with no timing in it.
        for path in unread:
            for like in by_pattern.get(_pattern(path), [])[:1]:
                text = f"{printable(path.name)} has a name like this file's, but no timings"
                advice = "If it is not of a run that failed, move it away."
                like.source.note(Doubt.MISSING_RUNS, text, advice)

    def notes(self) -> list[Note]:
        skipped = {
            "as the same as another input": self._copies,
            "as no timings that heptare knows": self.no_timings,
        }
        return [
            Note(
                "skipped",
                f"Skipped {count(len(paths), 'input')} {why}: {printable(listed(paths))}.",
            )
            for why, paths in skipped.items()
            if paths
        ]


def _pattern(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"\d+", "0", path.name)


def _has(part: Measurements, label: str) -> bool:
    return label in pd.unique(part.trials["input"])


def _stems(paths: list[Path]) -> dict[Path, str]:
    """A name for each file: its path below their common folder, with its ending if need be."""
    if not paths:
        return {}
    shared = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
    whole = {path: printable(os.path.relpath(path, shared)).removesuffix(".gz") for path in paths}
    short = {path: os.path.splitext(name)[0] for path, name in whole.items()}
    return short if len(set(short.values())) == len(set(whole.values())) else whole
