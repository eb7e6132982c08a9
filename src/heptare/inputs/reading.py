"""Any mix of campaigns, files and folders, to one table of trials."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from heptare.inputs.campaign import read_measurements
from heptare.inputs.files import Input, content_of, is_campaign, printable, walk
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import Measurements, Note
from heptare.inputs.merging import merged
from heptare.inputs.recognition import NotTimingsError, read_runs
from heptare.inputs.runs import Runs, measurements_of
from heptare.inputs.source import Source
from heptare.node.errors import InputError
from heptare.node.messages import count, listed
from heptare.node.spec import read_campaign
from heptare.plan.text import decoded

NO_TIMINGS = "as no timings that heptare knows"


def read_inputs(
    inputs: Sequence[Input], decimal: str | None = None, *, apart: bool = False
) -> Measurements:
    """With `apart` each input is a campaign to be compared, and its NAME is that campaign's."""
    campaigns: list[Measurements] = []
    files: list[Runs] = []
    seen: set[tuple[str | None, str]] = set()
    skipped: dict[str, list[str]] = {}
    found = [(each, path) for each in inputs for path in walk(each.path)]
    stems: dict[Path, str] = {}
    for together in ([each] for each in inputs) if apart else [inputs]:
        stems |= _stems([path for each, path in found if each in together and not path.is_dir()])
    total = 0
    copies = _copies(found, apart=apart)
    for each, path in found:
        name = None if apart else each.name
        content = None if is_campaign(path) else content_of(path)
        identity = hashlib.sha256(content).hexdigest() if content else _campaign_id(path, name)
        scope = each.label if apart else name
        if content is None and (scope, identity) in seen:
            continue  # It was read with the first copy.
        if identity and (scope, identity) in seen:
            skipped.setdefault("as the same as another input", []).append(str(path))
            continue
        seen.add((scope, identity))
        if content is None:
            campaigns.append(read_measurements(path, each.label, copies[scope, identity][1:]))
            total += len(campaigns[-1].trials)
        else:
            source = Source(path, decoded(content, "replace"), name, decimal, path != each.path)
            try:
                runs = read_runs(source)
            except NotTimingsError:
                if not source.in_folder:
                    raise
                skipped.setdefault(NO_TIMINGS, []).append(str(path))
                continue
            unnamed = "job" if apart and path == each.path else stems[path]
            files.append(Runs(path, each.label, name, unnamed, runs, source.notes))
            total += len(runs)
        check_trial_count(total, path)
    parts = [*campaigns, *([measurements_of(files, apart=apart)] if files else [])]
    for each in inputs if apart else inputs[:1]:
        if not parts or (apart and not any(_has(part, each.label) for part in parts)):
            raise InputError(f"{each.path} holds no timings", "name campaigns, tables or logs")
    whole = merged(parts, apart=apart)
    left_out = [
        Note("skipped", f"Skipped {count(len(paths), 'input')} {why}: {printable(listed(paths))}.")
        for why, paths in skipped.items()
    ]
    unknown = set(skipped.get(NO_TIMINGS, ()))
    paths = [path for _, path in found if str(path) not in unknown]
    return replace(whole, notes=[*whole.notes, *left_out], paths=paths)


def _copies(
    found: list[tuple[Input, Path]], *, apart: bool
) -> dict[tuple[str | None, str], list[Path]]:
    """The folders of each campaign, by its scope and ID."""
    folders: dict[tuple[str | None, str], list[Path]] = {}
    for given, path in found:
        if is_campaign(path):
            scope = given.label if apart else given.name
            folders.setdefault((scope, read_campaign(path).id), []).append(path)
    return folders


def _has(part: Measurements, label: str) -> bool:
    return label in pd.unique(part.trials["input"])


def _campaign_id(path: Path, name: str | None) -> str:
    """Nothing for an empty file."""
    if not path.is_dir():
        return ""
    if name:
        raise InputError(
            f"{path} is a campaign, which names its own arms", f'leave out "{name}=" before it'
        )
    return read_campaign(path).id


def _stems(paths: list[Path]) -> dict[Path, str]:
    """A name for each file: its path below their common folder, with its ending if need be."""
    if not paths:
        return {}
    shared = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
    whole = {path: printable(os.path.relpath(path, shared)).removesuffix(".gz") for path in paths}
    short = {path: os.path.splitext(name)[0] for path, name in whole.items()}
    return short if len(set(short.values())) == len(set(whole.values())) else whole
