"""The report as one HTML file, with its plots inside. It has no script and loads nothing."""

import base64
from collections.abc import Iterable

import jinja2
from matplotlib.figure import Figure

from heptare import __version__
from heptare.analysis.result import Result
from heptare.report import plots, sections
from heptare.report.document import Heading, Part, Plot
from heptare.report.page import layouts, page_of
from heptare.report.summary import Summary

FIRST_FOLD = "The verdicts in full"


def render(result: Result | Summary) -> str:
    """The page comes first, and the evidence is folded under it. A summary has no page."""
    pictures: dict[str, tuple[str, str]] = {}
    if isinstance(result, Summary):
        title, byline, parts, folds = sections.TITLE, "", list(sections.parts(result)), []
    else:
        page = page_of(result)
        title, byline = page.title, page.byline
        parts = list(layouts.for_board(page, result, layouts.Detail(len(page.caveats))))
        for name, figure in plots.figures(result):
            pictures[name] = plots.PLOTS[name][0], _embedded(figure)
        caption, of_page = plots.for_page(page, result)
        if of_page:
            pictures[layouts.PLOT] = caption, _embedded(of_page)
        folds = _folds(
            part
            for part in sections.parts(result)
            if not isinstance(part, Plot) or part.name in pictures
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    return environment.get_template("report.html").render(
        generator=sections.TITLE,
        title=title,
        byline=byline,
        parts=parts,
        folds=folds,
        pictures=pictures,
        inputs=result.inputs,
        version=__version__,
    )


def _embedded(figure: Figure) -> str:
    return base64.b64encode(plots.saved(figure, "svg")).decode()


def _folds(parts: Iterable[Part]) -> list[tuple[str, list[Part]]]:
    """Splits the evidence at its headings."""
    folds: list[tuple[str, list[Part]]] = [(FIRST_FOLD, [])]
    for part in parts:
        if isinstance(part, Heading):
            folds.append((part.text, []))
        elif isinstance(part, Plot) and part.heading:
            folds.append((part.heading, [Plot(part.name)]))
        else:
            folds[-1][1].append(part)
    return folds
