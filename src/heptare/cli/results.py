"""Writes a result where the options say, and sets the command's exit status."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from heptare import report
from heptare.analysis.gate import obstacles, pilot_obstacles
from heptare.analysis.result import Result
from heptare.analysis.setting import Choices
from heptare.campaign.folder import check_not_part_of, closed_at
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import listed, say
from heptare.core.whole_files import write_whole
from heptare.inputs.measurements import Measurements
from heptare.production.real_jobs import RealJobs
from heptare.report.summary import Summary

NOT_WRITTEN = (
    "png",
    "svg",
    "xls",
    "xlsx",
    "ods",
    "doc",
    "docx",
    "odt",
    "gz",
    "tsv",
    "parquet",
)
MAX_OBSTACLES = 20


def checked_format(form: str | None, output: Path | None) -> str:
    form = form or report.format_for(output.suffix[1:] if output else "")
    if output and not form and output.suffix[1:].lower() in NOT_WRITTEN:
        fix = "name a .pdf, .html, .tex, .md, .csv, .json, .root or .txt file; --plots writes PNG"
        raise InputError(f"heptare writes no {output.suffix} report", fix)
    form = form or "table"
    if form == "root" and not output and sys.stdout.isatty():
        raise InputError("a ROOT file is not for a terminal", "add --output campaign.root")
    if form == "pdf" and not output and sys.stdout.isatty():
        raise InputError("a PDF is not for a terminal", "add --output board.pdf")
    if output and not output.parent.is_dir():
        raise InputError(
            f"there is no folder {output.parent}", "make it, or choose another --output"
        )
    return form


def check_not_an_input(output: Path | None, inputs: list[Path]) -> None:
    if not output or not output.exists():
        return
    for path in inputs:
        if path.is_dir():
            check_not_part_of(path, output)
        elif output.samefile(path):
            raise InputError(f"{output} is one of the inputs", "choose another --output")


def check_some_trials(measurements: Measurements, inputs: Sequence[str]) -> None:
    if measurements.trials.empty:
        for note in measurements.notes:
            say(f"note: {note}")
        cause = f"{listed(inputs)} has no finished block"
        raise HeptareError(cause, "see with `heptare status` where they stand")


def write(
    result: Result | Summary,
    form: str,
    output: Path | None,
    plots: Path | None,
    *,
    full: bool = False,
    just_ran: Path | None = None,
) -> None:
    """`just_ran` is the folder of the campaign that the command has run, for the next steps."""
    if report.FORMATS[form].for_programs or (output and form != "pdf"):
        for lead, notes in (("warning", result.warnings), ("note", result.notes)):
            for note in notes:
                say(f"{lead}: {note}")
    if output and form == "prometheus":
        from heptare.report import prometheus, textfile

        textfile.write(output, prometheus.gauges(result), closed_at(output))
    else:
        if form == "table":
            colour = not output and sys.stdout.isatty() and "NO_COLOR" not in os.environ
            content = _as_text(result, just_ran, full=full, colour=colour).encode(errors="replace")
        else:
            content = report.render(result, form)
        if output:
            write_whole(output, content, closed_at(output))
        else:
            sys.stdout.buffer.write(content)
    sys.stdout.flush()
    if plots:
        from heptare.report.plots import write_all

        closed = closed_at(plots / "plot")
        names = write_all(result, plots, closed) if isinstance(result, Result) else []
        say(f"Wrote {listed(names)} to {plots}." if names else "There is nothing to plot.")


def _as_text(result: Result | Summary, just_ran: Path | None, *, full: bool, colour: bool) -> str:
    from heptare.report import terminal

    # --by asks for a table of each node or node type, and only the whole report has those.
    if full or isinstance(result, Summary) or {"node", "node_type"} & set(result.comparison.scope):
        return terminal.render(result, colour=colour)
    return terminal.render_answer(result, str(just_ran or ""), colour=colour)


def check_verdicts(result: Result, *, gate: bool) -> None:
    if (result.trials["failure"] != "").all():
        raise HeptareError(
            "no trial is valid, so there are no timings", "see the warning's reasons"
        )
    if gate:
        _check_gate(list(obstacles(result)), list(pilot_obstacles(result)))


def report_on_jobs(
    jobs: RealJobs,
    choices: Choices,
    form: str,
    output: Path | None,
    plots: Path | None,
    *,
    gate: bool,
) -> pd.DataFrame:
    from heptare.production.report import summary
    from heptare.production.result import analyze_real_jobs

    result = analyze_real_jobs(jobs, choices)
    write(summary(result), form, output, plots)
    if gate:
        _check_gate(list(result.obstacles()), [])
    return result.table


def _check_gate(of_verdicts: list[str], of_pilots: list[str]) -> None:
    reasons = {
        "not every headline verdict is within": of_verdicts,
        "pilots cannot start": of_pilots,
    }
    for reason, found in reasons.items():
        if len(found) > MAX_OBSTACLES:
            found[MAX_OBSTACLES:] = [f"and {len(found) - MAX_OBSTACLES} more"]
        if found:
            say("\n  ".join([f"gate: {reason}", *found]))
    if of_verdicts or of_pilots:
        sys.exit(HeptareError.exit_status)
