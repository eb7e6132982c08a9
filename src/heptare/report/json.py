"""The table as JSON, with the notes and what was measured where."""

import json
from typing import TextIO

from heptare.analysis.result import Result

ARM_KEYS = ("arm", "host", "runtime", "image", "command", "expect", "remedies", "facts")


def write(result: Result, out: TextIO) -> None:
    table, measurements = result.table.astype(object), result.measurements
    document = {
        "campaign": measurements.campaign.id,
        "baseline": result.comparison.baseline,
        "budget_pct": result.comparison.budget_pct,
        "job_hours": measurements.campaign.job_hours,
        "rows": table.where(table.notna() & (table.astype(str) != ""), None).to_dict("records"),
        "notes": [{"kind": n.kind, "text": n.text, "advice": n.advice} for n in result.notes],
        "arms": [{key: record[key] for key in ARM_KEYS} for record in measurements.arms],
        "nodes": {host: record["facts"] for host, record in measurements.nodes.items()},
    }
    json.dump(document, out, indent=1, allow_nan=False)
    out.write("\n")
