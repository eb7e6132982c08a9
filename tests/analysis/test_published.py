import csv
import io
import re
import sys

import pytest

import heptare
from support.services import output_of
from support.site import CHECKOUT
from support.tables import only

STUDY = CHECKOUT / "analysis/bilanovic-2017.csv"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--baseline", "native"], {("stock", "docker"): -3.38, ("hardened", "rkt"): -11.32}),
        (["--compare", "kernel"], {("hardened", "native"): 10.89}),
    ],
)
def test_the_study_is_recomputed_with_no_invented_interval(site, options, expected):
    done = site.heptare("analyze", STUDY, *options, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    at_one = {
        (row["kernel"], row["arm"]): row["overhead_pct"] for row in rows if row["slots"] == "1"
    }
    assert {key: round(float(at_one[key]), 2) for key in expected} == expected
    assert {row[name] for row in rows for name in ("ci_low_pct", "ci_high_pct", "verdict")} == {""}


def test_the_page_on_it_has_heptares_figures():
    page = (CHECKOUT / "docs/published.md").read_text()
    printed = [re.findall(r"[-+]\d+\.\d\d", line) for line in re.findall(r"(?m)^\| \d+ \|.*", page)]
    arms, kernels = (
        heptare.overhead(STUDY, compare=what).dropna(subset="overhead_pct")
        for what in ("arm", "kernel")
    )
    assert printed == [
        [f"{each:+.2f}" for each in table[table.slots == slots].overhead_pct]
        for table in (arms, kernels)
        for slots in range(1, 11)
    ]
    assert only(kernels, arm="native", slots=10).overhead_pct == pytest.approx(1.44, abs=0.005)


@pytest.mark.full
def test_the_pandas_example_runs():
    assert "-11.32" in output_of(sys.executable, CHECKOUT / "analysis/example.py")
