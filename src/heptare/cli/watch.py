"""heptare watch"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heptare.cli import options

if TYPE_CHECKING:
    from heptare.watch.findings import Finding, Replay

FORMATS = {"table": ".txt", "csv": ".csv", "json": ".json", "prometheus": ".prom"}
PLOT_ENDINGS = (".png", ".pdf", ".svg")


@click.command()
@click.argument("plan", type=click.Path(path_type=Path), required=False)
@click.option(
    "--history",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    required=True,
    help="The folder that keeps each node's past.",
)
@click.option(
    "--to",
    "scheduler",
    type=click.Choice(["slurm", "htcondor"]),
    help="Time this scheduler's nodes. Default: this machine.",
)
@click.option(
    "--accept",
    metavar="NODES",
    help='Take these nodes\' present speed as their normal: names with commas, or "all".',
)
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS)),
    help="Default: by the ending of --output, else table.",
)
@options.output
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Draw the history, as PNG, PDF or SVG.",
)
@options.prefix
@options.mirror
def watch(
    plan: Path | None,
    folder: Path,
    scheduler: str | None,
    accept: str | None,
    form: str | None,
    output: Path | None,
    plot: Path | None,
    prefix: Path | None,
    mirror: str | None,
) -> None:
    """Time each node again, and name those that have become slow.

    It is meant for cron or a timer, and exits with 1 if a node is slow, its trials failed, or no
    node was measured. Without PLAN, it only reports on the history.
    """
    from heptare.core.errors import InputError
    from heptare.watch.findings import Replay
    from heptare.watch.history import read_history

    form = _checked_format(form, output, plot)
    if plan and accept:
        raise InputError("--accept is about the looks so far, and takes no plan", "leave PLAN out")
    if scheduler and not plan:
        raise InputError("--to needs a plan", "write one with `heptare init --from watch`")
    if plan:
        _take_look(plan, folder, scheduler, prefix, mirror)
    history = read_history(folder)
    if not history.looks:
        raise InputError(
            f"{folder} holds no watch's history", "name a PLAN, to take the first look"
        )
    replay = Replay(history)
    if accept:
        _accept(accept, replay, folder)
        replay = Replay(read_history(folder))
    findings = replay.findings()
    _write(replay, findings, folder, form, output)
    if plot:
        _draw(replay, findings, plot)
    # A watch that measures nothing must not pass for a quiet one.
    is_blind = not history.looks[-1].measures
    needs_attention = is_blind or any(finding.needs_attention for finding in findings)
    sys.exit(1 if needs_attention and not accept else 0)


def _checked_format(form: str | None, output: Path | None, plot: Path | None) -> str:
    """These are refused before a campaign of hours, and not after it."""
    from heptare.core.errors import InputError

    for path in filter(None, (output, plot)):
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}", f"make it, for {path.name}")
    if plot and plot.suffix.lower() not in PLOT_ENDINGS:
        raise InputError(f"heptare cannot draw {plot.name}", "name a .png, .pdf or .svg file")
    if form or not (output and output.suffix):
        return form or "table"
    for name, ending in FORMATS.items():
        if output.suffix.lower() == ending:
            return name
    fix = "name a .txt, .csv, .json or .prom file, or give --format; --plot draws the history"
    raise InputError(f"a watch writes no {output.suffix} report", fix)


def _take_look(
    plan: Path, folder: Path, scheduler: str | None, prefix: Path | None, mirror: str | None
) -> None:
    from heptare.plan.read import read_plan
    from heptare.plan.resolve import resolve
    from heptare.watch.history import read_history
    from heptare.watch.measuring import take_look

    resolved = resolve(read_plan(plan), scheduler, skip_unavailable=True)
    take_look(resolved.with_software_at(prefix), folder, read_history(folder), mirror)


def _accept(names: str, replay: "Replay", folder: Path) -> None:
    from heptare.core.errors import InputError
    from heptare.core.messages import listed, say
    from heptare.plan.suggestion import nearest
    from heptare.watch.history import add_acceptance

    nodes = replay.nodes if names == "all" else [name.strip() for name in names.split(",")]
    for node in nodes:
        if node not in replay.nodes:
            cause = f'{folder} has no times of a node "{node}"'
            raise InputError(cause, nearest(node, [*replay.nodes[:200], "all"]))
    add_acceptance(folder, nodes, replay.looks[-1])
    say(f"Accepted any slowdown of {listed(nodes)} so far.")


def _write(
    replay: "Replay", findings: list["Finding"], folder: Path, form: str, output: Path | None
) -> None:
    """Beside a file the table is printed too, for cron's mail or the journal."""
    from heptare.campaign.folder import closed_at
    from heptare.cli import results
    from heptare.report import textfile
    from heptare.watch.gauges import gauges
    from heptare.watch.report import summary

    report = summary(replay, findings, folder)
    if output:
        results.write(report, "table", None, None)
    if form != "prometheus":
        results.write(report, form, output, None)
    elif output:
        textfile.write(output, gauges(findings), closed_at(output))
    else:
        sys.stdout.buffer.write(textfile.text_of(gauges(findings)))


def _draw(replay: "Replay", findings: list["Finding"], plot: Path) -> None:
    from heptare.campaign.folder import closed_at
    from heptare.core.messages import say
    from heptare.core.whole_files import write_whole
    from heptare.watch.plot import plotted

    if replay.measures:
        write_whole(plot, plotted(replay, findings, plot.suffix[1:].lower()), closed_at(plot))
    else:
        say("There is nothing to plot.")
