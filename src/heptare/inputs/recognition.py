"""Finds the reader for a file, by its content."""

import re
from collections.abc import Callable

from heptare.core.errors import InputError
from heptare.inputs.logs import (
    fio,
    hepscore,
    htcondor_events,
    htcondor_history,
    hyperfine,
    lmbench,
    prmon,
    sacct_json,
    sacct_text,
    start_end,
    time_command,
)
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source
from heptare.inputs.table.reader import TableRuns, read_table

Reader = Callable[[Source], list[Run] | TableRuns | None]  # None for a file that is not its own

# Those with the surest marks come first: a job's output may hold anything beside them.
READERS: list[tuple[str, Reader]] = [
    ("HTCondor event log", htcondor_events.read),
    ("GNU time", time_command.read_verbose),
    ("starttime/endtime log", start_end.read),
    ("sacct", sacct_text.read),
    ("lmbench", lmbench.read),
    ("prmon", prmon.read),
    ("hyperfine", hyperfine.read),
    ("fio", fio.read),
    ("HEPScore", hepscore.read),
    ("sacct", sacct_json.read),
    ("condor_history", htcondor_history.read),
    ("shell's time", time_command.read_shell),
    ("CSV", read_table),
]
KNOWN = (
    "heptare reads campaigns, CSV and workbooks with the columns arm and wall_s or one column "
    "per arm, "
    "starttime/endtime logs, and the output of hyperfine, time -v, sacct, HTCondor, prmon, "
    "HEPScore (JSON), fio (JSON) and lmbench"
)
OUR_OUTPUT = re.compile(
    r"\Aworkload,metric,unit,kernel,arm,slots,versus,|heptare: what job isolation costs"
    r"|^(Against the budget of|There is no overhead to give)",
    re.MULTILINE,
)


class NotTimingsError(InputError):
    """A file that was named must hold timings. One that was found in a folder need not."""


def read_runs(source: Source) -> list[Run] | TableRuns:
    if other := _other_kind(source.text):
        raise NotTimingsError(f"{source.path} is {other[0]}", other[1])
    for kind, reader in READERS:
        try:
            runs = reader(source)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"it looks like {kind} output, but a part is missing or changed ({error!r})"
            raise source.error(cause, "name the file as its tool wrote it") from error
        if runs is not None and not len(runs):
            raise NotTimingsError(f"{source.path}: this {kind} file has no run", "leave it out")
        if runs is not None:
            return runs
    raise NotTimingsError(f"{source.path}: found no timings in it", KNOWN)


def _other_kind(text: str) -> tuple[str, str] | None:
    """For a file that cannot hold timings, says what it is and how to go on."""
    start = text[:4096]
    if not text.strip():
        return "empty", "name a file with timings"
    if start.startswith("PK\x03\x04"):
        return "a zip archive", "unpack it"
    if "\0" in start:
        return "not text", "unpack it if it is an archive; save a spreadsheet as .xlsx, .ods or CSV"
    if start.startswith('{"format":') and '"attempt":' in start:
        return "one file of a campaign's records", "name the campaign's folder"
    if OUR_OUTPUT.search(start):
        return "a table that heptare wrote", "name the timings that it was made from"
    return None
