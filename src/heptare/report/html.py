"""The report as one HTML file, with its plots inside. It has no script and loads nothing."""

import base64

import jinja2

from heptare import __version__
from heptare.analysis.result import Result
from heptare.report import plots, sections
from heptare.report.summary import Summary


def render(result: Result | Summary) -> str:
    pictures = {
        name: (plots.PLOTS[name][0], base64.b64encode(plots.saved(figure, "svg")).decode())
        for name, figure in (plots.figures(result) if isinstance(result, Result) else ())
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=sections.TITLE,
        parts=[(type(part).__name__, part) for part in sections.parts(result)],
        pictures=pictures,
        inputs=result.inputs,
        version=__version__,
    )
