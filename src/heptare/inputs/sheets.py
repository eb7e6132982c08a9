"""The runs in one file: in its text, or in each sheet of a workbook."""

from dataclasses import replace
from pathlib import Path

from heptare.core.messages import listed
from heptare.inputs.recognition import KNOWN, NotTimingsError, read_runs
from heptare.inputs.runs import Runs
from heptare.inputs.source import Source
from heptare.inputs.table.choices import IGNORE, option
from heptare.inputs.table.headers import header_of
from heptare.inputs.workbooks import sheets_of
from heptare.plan.text import decoded

SHEET = "sheet"  # --column takes the sheets' names for a column of this name
SHEET_LABELS = ("arm", "workload", "kernel", "node", "node_type", "size")


def runs_in(content: bytes, file: Source, label: str, unnamed: str) -> list[Runs]:
    """`file` says where the content is from and how to read it, and has no text yet."""
    sheets = sheets_of(file.path, content, file.decimal)
    if sheets is None:
        source = replace(file, text=decoded(content, "replace"))
        return [Runs(source=source, input=label, unnamed=unnamed, found=read_runs(source))]

    found: dict[str, Runs] = {}
    filled = {
        name: text
        for name, text in sheets.items()
        if text.strip('\t\n"') and file.columns.meaning_of(f"{SHEET} {name}") != IGNORE
    }
    for name, text in filled.items():
        source = replace(file, text=text, notes=[], doubts=[])
        if len(filled) > 1:  # As in a folder, a sheet may hold anything.
            source = replace(source, path=Path(f"{file.path}, sheet {name}"), in_folder=True)
        try:
            found[name] = Runs(source=source, input=label, unnamed=unnamed, found=read_runs(source))
        except NotTimingsError:
            continue
    if not found:
        raise NotTimingsError(f"{file.path}: found no timings in its sheets", KNOWN)
    if others := [name for name in filled if name not in found]:
        first = next(iter(found.values())).source
        first.note("skipped", f"the workbook's other sheets hold no timings: {listed(others)}")
    return _told_apart(file, found)


def _told_apart(file: Source, sheets: dict[str, Runs]) -> list[Runs]:
    """Two sheets with the same arms may be two kernels, or the runs and their summary."""
    meaning = file.columns.meaning_of(SHEET)
    if meaning == IGNORE or (meaning is None and len(sheets) == 1):
        return list(sheets.values())
    if meaning is None and not file.name and all(runs.lacks_arm for runs in sheets.values()):
        meaning = "arm"
    if (label := header_of(meaning or "").label) not in SHEET_LABELS:
        raise file.error(
            f"the sheets {listed(sheets)} all hold timings",
            f"say what their names are, with --column {SHEET}=workload, kernel, node, node_type or "
            f"arm; leave one out, with {option(f'{SHEET} {list(sheets)[-1]}', IGNORE)}; "
            f"or pool them, with --column {SHEET}={IGNORE}",
        )
    return [replace(runs, labels={str(label): name}) for name, runs in sheets.items()]
