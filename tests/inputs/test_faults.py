"""Small inputs of kinds that readers get wrong, each with its right answer in EXPECTED.tsv."""

import csv
import io

import pandas as pd
import pytest
from click.testing import CliRunner

from heptare.cli.analyze import analyze
from heptare.core.errors import InputError
from support.site import CHECKOUT

FOLDER = CHECKOUT / "tests/samples/faults"
CASES = list(csv.DictReader((FOLDER / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["inputs"].split()[0])
def test_an_awkward_input_gives_its_right_answer(case, monkeypatch):
    monkeypatch.chdir(FOLDER)
    done = CliRunner().invoke(analyze, [*case["inputs"].split(), "--format", "csv", "--gate"])
    allowed = case["expected"].split(" or ")
    if isinstance(done.exception, InputError):
        assert "refusal" in allowed, done.exception
        assert done.exception.fix
        return
    table = pd.read_csv(io.StringIO(done.stdout))
    rows = table[table.arm == case["arm"]]
    rows = rows if case["metric"] == "*" else rows[rows.metric == case["metric"]]
    (expected,) = set(allowed) - {"refusal"}
    if expected == "gate-fails":
        assert done.exit_code == 1
        assert "gate: not every headline verdict is within" in done.stderr
    elif expected == "no-figure":
        assert rows.overhead_pct.isna().all()
    elif expected == "not-pooled":
        assert set(table.n) == {3}
    else:
        figures = dict(part.split("=") for part in expected.split(";"))
        (row,) = rows.itertuples()
        assert row.overhead_pct == pytest.approx(float(figures["overhead_pct"]), abs=1e-4)
        assert row.n == int(figures["n"])
