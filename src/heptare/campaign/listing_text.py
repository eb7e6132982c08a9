"""Puts a list of campaigns into lines, or into JSON."""

import json
from dataclasses import asdict

from rich.cells import cell_len, set_cell_size

from heptare.campaign.listing import Entry, Judgement
from heptare.core.messages import count
from heptare.core.redaction import REDACTOR
from heptare.inputs.files import printable
from heptare.report.page.choices import Standing

HEADERS = ["campaign", "date", "plan", "progress", "answer"]
MAX_PLAN_WIDTH = 40


def as_table(entries: list[Entry]) -> str:
    """Each campaign has one line, however long, so that grep finds all of it."""
    rows = [HEADERS, *([printable(REDACTOR.text(c)) for c in _cells(entry)] for entry in entries)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)


def as_json(entries: list[Entry]) -> str:
    documents = [
        asdict(entry)
        | {"folder": str(entry.folder), "created": entry.created and entry.created.isoformat()}
        for entry in entries
    ]
    return json.dumps(REDACTOR.data(documents), indent=1)


def _cells(entry: Entry) -> list[str]:
    plan = REDACTOR.text(entry.plan or "")
    if len(plan) > MAX_PLAN_WIDTH:
        plan = f"{plan[: MAX_PLAN_WIDTH - 3]}..."
    date = entry.created.strftime("%Y-%m-%d %H:%M") if entry.created else ""
    answer = _answer(entry.answer) or entry.slots or f"none: {entry.no_answer}"
    return [str(entry.folder), date, plan, _progress(entry), answer]


def _progress(entry: Entry) -> str:
    if entry.blocks_done is None or entry.blocks_total is None:
        return ""
    blocks = f"{entry.blocks_done} of {count(entry.blocks_total, 'block')}"
    if entry.in_use:
        return f"{blocks}, running"
    if entry.blocks_done < entry.blocks_total:
        return blocks
    return f"{blocks} so far" if entry.more_rounds_may_follow else "done"


def _answer(judgements: list[Judgement]) -> str:
    clauses = []
    for verdict in Standing:
        if names := [_name(one) for one in judgements if one.verdict is verdict]:
            clauses.append(f"{verdict}: {', '.join(names)}")
    return "; ".join(clauses)


def _name(judgement: Judgement) -> str:
    return f"{judgement.name} (stops pilots)" if judgement.stops_pilots else judgement.name
