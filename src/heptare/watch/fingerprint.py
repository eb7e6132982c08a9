"""Tells an edited plan from the same one, since times from two plans say nothing of a node."""

import hashlib
import json
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any

from heptare.analysis.changes import NO_EFFECT
from heptare.core.spec import Batch, Campaign, Workload

# Beside NO_EFFECT. A new heptare or Apptainer is an update like any other, and so is watched for.
LEFT_OUT: dict[type, set[str]] = {
    Campaign: {"heptare", "software", "prefix", "pack", "worker_cache", "batch", "pilots", "perf"},
    Workload: {"timeout_s"},
    Batch: {"max_nodes", "python", "settings"},
}


def fingerprint(folder: Path, campaign: Campaign) -> str:
    """A digest of all in the campaign's plan and inputs that can affect a time."""
    parts = [part for workload in campaign.workloads for part in workload.software]
    settings = {
        "campaign": _plain(campaign),
        "request": _plain(campaign.request),
        "workloads": [workload.name for workload in campaign.workloads],
        "arms": [campaign.baseline, *(arm.name for arm in campaign.arms)],
        "software": [(campaign.prefix, campaign.software.get(part)) for part in parts],
        "inputs": [_contents(folder / w.inputs) for w in campaign.workloads if w.inputs],
    }
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


def _plain(part: Any) -> Any:
    """A field that has its default is left out, so that a release may add one."""
    if isinstance(part, list):
        return list(map(_plain, part))
    if not is_dataclass(part):
        return part
    left_out = NO_EFFECT.get(type(part), set()) | LEFT_OUT.get(type(part), set())
    plain = {}
    for field in fields(part):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if field.name not in left_out and (value := getattr(part, field.name)) != default:
            plain[field.name] = _plain(value)
    return plain


def _contents(folder: Path) -> dict[str, str]:
    digests = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            digests[str(path.relative_to(folder))] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
