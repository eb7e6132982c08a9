import gzip
import json
import shutil

import pytest

from heptare.analysis.gate import obstacles
from heptare.report import FORMATS, render
from support.made_up import MadeUp
from support.site import CHECKOUT
from support.tables import analyzed, grid, noise, read, saved


def rows_with(docker=1.0, hardened=1.0):
    rows = grid(kernel=["stock", "hardened"], node=list("abcde"), arm=["native", "docker"])
    factor = docker ** (rows.arm == "docker") * hardened ** (rows.kernel == "hardened")
    return rows.assign(round=1, wall_s=100 * factor * noise(rows))


def test_the_gate_opens_only_if_the_kernels_are_within_too(site):
    site.heptare("analyze", saved(site.folder, rows_with()), "--gate")
    done = site.heptare("analyze", saved(site.folder, rows_with(hardened=1.05)), "--gate", status=1)
    assert "native (hardened, 1 slot) against stock: over" in done.stderr
    assert "docker is within; the kernel hardened is over" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("rows", "obstacle"),
    [
        (rows_with(docker=1.02), "undecided"),
        (rows_with().query("node == 'a'"), "no verdict"),
        (rows_with().query("arm == 'native' or kernel == 'stock'"), "not measured"),
        (rows_with().query("arm == 'native' and kernel == 'stock'"), "nothing is compared"),
    ],
)
def test_what_is_not_shown_to_be_within_shuts_the_gate(tmp_path, rows, obstacle):
    assert obstacle in next(obstacles(analyzed(saved(tmp_path, rows))))


def test_a_load_that_never_ran_shuts_the_gate(tmp_path):
    made = MadeUp(tmp_path, ["native", "docker"], slots=[1, 8])
    made.attempt([{"native": 100.1, "docker": 100 * each} for each in noise(range(6))])
    assert list(obstacles(made.result())) == ["job at slots = 8: not measured"]


@pytest.mark.full
def test_options_reach_the_analysis_and_plots_are_written(site):
    path = saved(site.folder, rows_with(docker=1.05).assign(node_type="AMD EPYC 7452"))
    site.write("fleet.toml", '[fleet.rome]\nmatch = "7452"\nnodes = 105\nhs23 = 1900\n')
    options = ["--fleet", "fleet.toml", "--budget", "10%", "--by", "node-type", "--plots", "plots"]
    site.heptare("analyze", path, *options, "--output", "out.json", "--gate")
    document = json.loads((site.folder / "out.json").read_text())
    assert document["fleet"]["rows"][0]["lost_nodes"] == pytest.approx(5, abs=0.3)
    assert {row["node_type"] for row in document["rows"]} == {"AMD EPYC 7452"}
    assert (site.folder / "plots/overheads.pdf").read_bytes().startswith(b"%PDF")
    assert (site.folder / "plots/choices.png").read_bytes().startswith(b"\x89PNG")
    assert (site.folder / "plots/overheads.png").read_bytes().startswith(b"\x89PNG")


def test_an_input_is_never_overwritten(site):
    before = saved(site.folder, rows_with()).read_bytes()
    assert (
        "one of the inputs"
        in site.heptare("analyze", ".", "--output", "times.csv", status=2).stderr
    )
    assert (site.folder / "times.csv").read_bytes() == before


@pytest.mark.full
def test_a_report_beside_its_inputs_is_not_taken_for_one(tmp_path):
    result = analyzed(saved(tmp_path, rows_with()))
    for form in FORMATS:
        saved(tmp_path, render(result, form), f"report.{form}")
    assert read(tmp_path).paths == [tmp_path / "times.csv"]


def test_runs_that_all_failed_end_in_failure(site):
    done = site.heptare("analyze", saved(site.folder, "arm,wall_s,exit\nnative,3,1\n"), status=1)
    assert "no trial is valid" in done.stderr


def test_a_campaign_that_was_gzipped_file_by_file_is_read(tmp_path):
    sample = CHECKOUT / "tests/samples/format-1"
    for path in list(shutil.copytree(sample, tmp_path / "copy").rglob("*.*")):
        saved(path.parent, gzip.compress(path.read_bytes()), f"{path.name}.gz")
        path.unlink()
    assert render(analyzed(tmp_path), "csv") == render(analyzed(sample), "csv")
