"""The table as JSON, with all else that a report shows."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from heptare.analysis.confinement import confinements
from heptare.analysis.result import Result
from heptare.inputs.measurements import Note

ARM_KEYS = ("arm", "host", "runtime", "image", "command", "expect", "remedies", "facts")


def render(result: Result) -> str:
    origins, comparison, fleet = result.measurements.origins, result.comparison, result.fleet
    document = {
        "campaign": origins[0].campaign.id if len(origins) == 1 else None,
        "baseline": result.baseline,
        "budget_pct": comparison.budget_pct,
        "job_hours": comparison.design.job_hours,
        "rows": _objects(result.table),
        "headlines": _objects(result.headlines),
        "warnings": _notes(result.warnings),
        "notes": _notes(result.remarks),
        "throughput": _objects(result.throughput),
        "fleet": fleet
        and {
            "rows": _objects(fleet.table),
            "unmeasured": [each.name for each in fleet.unmeasured],
            "unmatched_cpus": fleet.strangers,
        },
        "shifts": _objects(result.across.shifts) if result.across else [],
        "changes": list(map(asdict, result.changes)),
        "confinement": list(map(asdict, confinements(result.trials, origins, comparison.order))),
        "arms": [{key: arm[key] for key in ARM_KEYS} for each in origins for arm in each.arms],
        "nodes": {host: node["facts"] for each in origins for host, node in each.nodes.items()},
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _objects(table: pd.DataFrame) -> list[dict[Any, Any]]:
    cells = table.astype(object)
    return cells.where(cells.notna() & ~cells.isin(["", np.inf, -np.inf]), None).to_dict("records")


def _notes(notes: list[Note]) -> list[dict[str, str]]:
    return [{"kind": note.kind, "text": note.text, "advice": note.advice} for note in notes]
