"""The plots, for the HTML report and as files."""

import contextlib
import io
import itertools
import textwrap
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from heptare.analysis.result import Result
from heptare.core.messages import listed
from heptare.core.whole_files import write_whole
from heptare.report import unprotected
from heptare.report.page import Page, page_of
from heptare.report.plots import blocks, choices, cpu, forest, operations, phases, slots, trials

# Each plot's caption, and what draws it unless the input has nothing for it.
PLOTS: dict[str, tuple[str, Callable[[Result], Figure | None]]] = {
    "overheads": (
        "Overheads at the fullest load, with 95% intervals, against the budget.",
        forest.draw,
    ),
    "time": ("Time per job against slots.", slots.time),
    "overhead-by-slots": ("Overhead against slots, with 95% intervals.", slots.overhead),
    "throughput": (
        "A node's throughput against slots. A ring marks where scaling stops.",
        slots.throughput,
    ),
    "phases": (
        "The phases of a job at the fullest load, and what each arm adds to them.",
        phases.draw,
    ),
    "operations": (
        "Operations by arm, at the fullest load. Red is dearer than the baseline, and blue "
        "cheaper. In brackets, and not coloured, unless the 95% interval excludes 1.",
        operations.draw,
    ),
    "block-sizes": (
        "Mean file throughput against block size, at the fullest load. The table has intervals.",
        blocks.draw,
    ),
    "cpu-split": ("The node's CPU time for one job, at the fullest load.", cpu.draw),
    "trials": (
        "All trials in time order, against the baseline's mean at their slot count.",
        trials.draw,
    ),
}
HEADING_LETTERS_PER_INCH = 13
STYLE = {
    "text.parse_math": False,  # a $ in a name is a $
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 5),
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "heptare",
    "savefig.dpi": 150,
}


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    """Applies heptare's style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    for name, (_, draw) in PLOTS.items():
        with _styled():
            figure = draw(result)
            if figure and (longer := unprotected.names(result)):
                _add_heading(figure, listed(longer.values(), 3), "black")
            if figure:
                _mark_if_emulated(figure, result)
        if figure:
            yield name, figure


def for_page(page: Page, result: Result) -> tuple[str, Figure | None]:
    """The page's one plot, with its caption. With nothing to compare, it is the throughput."""
    caption, draw_throughput = PLOTS["throughput"]
    with _styled():
        figure = choices.draw(page, result) if page.choices else draw_throughput(result)
        if figure:
            _mark_if_emulated(figure, result)
    return choices.CAPTION if page.choices else caption, figure


def _mark_if_emulated(figure: Figure, result: Result) -> None:
    if emulated := list(result.trials.loc[result.trials["emulated"], "arm"].unique()):
        label = f"Emulated, so no measure of hardware: {listed(emulated, 6)}"
        _add_heading(figure, label, "firebrick")


def _add_heading(figure: Figure, text: str, colour: str) -> None:
    """Puts the text above any heading that the figure has, in lines that fit its width."""
    lines = textwrap.wrap(text, int(HEADING_LETTERS_PER_INCH * figure.get_figwidth()))
    figure.suptitle("\n".join([*lines, figure.get_suptitle()]).strip(), color=colour, size="medium")


def saved(figure: Figure, ending: str, dpi: int | None = None) -> bytes:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with _styled():
        figure.savefig(out := io.BytesIO(), format=ending, dpi=dpi, metadata=undated.get(ending))
    return out.getvalue()


def write_all(result: Result, folder: Path, closed: int = 0) -> list[str]:
    """Returns the names of the plots that were drawn. The files lack the `closed` permissions."""
    folder.mkdir(0o777 & ~closed, parents=True, exist_ok=True)
    page = page_of(result)
    of_page = for_page(page, result)[1] if page.choices else None
    names = []
    for name, figure in itertools.chain([("choices", of_page)] if of_page else [], figures(result)):
        names.append(name)
        for ending in ("pdf", "png"):
            write_whole(folder / f"{name}.{ending}", saved(figure, ending), closed)
    return names
