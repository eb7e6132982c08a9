"""The reports for people, in the programs that show them."""

import html
import os
import re

import pytest
from markdown_it import MarkdownIt

from heptare.report import plots, render
from support.services import need, output_of
from support.site import CHECKOUT
from support.tables import AWKWARD_ARM, analyzed, grid, noise, saved

NAMES = [
    AWKWARD_ARM,
    r"[a]\input{x}~^#|*b*`c`",
    "--\u00e9\u0107\u00b5\u4e2d",
    "- 1. $x$",
    "_" + "y" * 200,
]
OFFLINE = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# Shows the report in a frame, and writes down what the browser made of it.
PROBE = """<iframe src="report.html" width="1100" onload="
    const page = this.contentDocument;
    const folded = page.body.innerText;
    page.querySelectorAll('details').forEach(fold => fold.open = true);
    const drawn = [...page.images].filter(image => image.naturalWidth > 0).length;
    const loads = this.contentWindow.performance.getEntriesByType('resource').length;
    document.body.textContent = `${drawn} drawn, ${page.querySelectorAll('b').length} bold, `
        + `${loads} loads, ${page.documentElement.scrollWidth <= 1100} ${folded}`
        + `UNFOLDED ${page.body.innerText}`
"></iframe>"""


@pytest.fixture
def awkward(tmp_path):
    rows = grid(workload=[NAMES[1]], slots=[1, 2], round=range(3), arm=["native", *NAMES])
    return analyzed(saved(tmp_path, rows.assign(wall_s=noise(rows))))


def test_the_latex_compiles_whatever_the_names(real_campaign, awkward, tmp_path):
    study = analyzed(CHECKOUT / "analysis/bilanovic-2017.csv")
    for result in (study, awkward, analyzed(real_campaign)):
        source = saved(tmp_path, render(result, "latex"), "report.tex")
        printed = output_of(
            need("pdflatex"),
            "-halt-on-error",
            "-no-shell-escape",
            source.name,
            cwd=tmp_path,
            input="",
            errors="replace",
        )
        assert "Output written on report.pdf" in printed
        assert "Overfull \\vbox" not in printed
    assert r"\textless{}b\textgreater{}=1+1 \& 50\%\_\$x" in source.read_text()


def test_markdown_keeps_each_name_as_text(awkward):
    shown = MarkdownIt("commonmark").enable("table").render(render(awkward, "md").decode())
    assert set(NAMES) <= set(map(html.unescape, re.findall(r"<td>([^<]*)</td>", shown)))


def test_a_browser_shows_the_report_offline_with_all_its_plots(real_campaign, tmp_path):
    result = analyzed(real_campaign)
    drawn = dict(plots.figures(result))
    # Those take a workload's own metrics, or longer trials.
    assert set(plots.PLOTS) - set(drawn) <= {"operations", "block-sizes", "cpu-split"}
    saved(tmp_path, render(result, "html"), "report.html")
    options = [*OFFLINE, f"--user-data-dir={tmp_path}/profile", "--allow-file-access-from-files"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    probe = saved(tmp_path, PROBE, "probe.html").as_uri()
    shown = html.unescape(output_of(need("chromium"), *options, "--dump-dom", probe, timeout=120))
    folded, unfolded = shown.split("UNFOLDED")
    assert f"{len(drawn) + 1} drawn, 0 bold, 0 loads, true What job isolation costs" in folded
    assert "What each choice costs" in folded
    assert "was started on" not in folded
    for part in (
        "Against the budget of 2%",
        f"{AWKWARD_ARM} was started on",
        "kernel command line",
    ):
        assert part in unfolded


def test_a_plot_takes_no_name_for_mathematics(awkward):
    drawn = html.unescape(plots.saved(dict(plots.figures(awkward))["time"], "svg").decode())
    assert all(f">{name}</text>" in drawn for name in NAMES[:4])
