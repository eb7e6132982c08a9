import csv
import io
import json

from heptare.report import render
from support.made_up import MadeUp, trial

CONTRACT = "workload metric unit kernel arm slots versus n mean"
CONTRACT += " overhead_pct ci_low_pct ci_high_pct verdict"
AWKWARD = '=1+1, "[bold]" :smile: %s'


def written(made, form):
    return render(made.result(), form).decode()


def campaign(folder, name, scale=1.0):
    made = MadeUp(folder, ["native", name, "control"], job_hours=6)
    times = [(4.0, 4.1, 4.3), (4.2, 4.2, 4.1), (3.9, 4.0, 4.0)]
    made.attempt(
        [
            {"native": a * scale, name: trial(b * scale, launch_s=0.5), "control": c * scale}
            for a, b, c in times
        ]
    )
    return made


def test_csv_and_json_have_the_promised_columns_and_the_same_figures(tmp_path):
    made = campaign(tmp_path, "docker")
    rows = list(csv.DictReader(io.StringIO(written(made, "csv"))))
    objects = json.loads(written(made, "json"))["rows"]
    assert list(rows[0])[:13] == list(objects[0])[:13] == CONTRACT.split()
    assert (rows[0]["overhead_pct"], objects[0]["overhead_pct"]) == ("", None)
    assert (rows[1]["arm"], rows[1]["n"], rows[1]["slots"]) == ("docker", "3", "1")
    assert abs(float(rows[1]["overhead_pct"]) - objects[1]["overhead_pct"]) < 1e-6


def test_an_arms_name_stays_text(tmp_path):
    made = campaign(tmp_path, AWKWARD)
    assert AWKWARD in written(made, "table")
    assert json.loads(written(made, "json"))["rows"][1]["arm"] == AWKWARD
    assert list(csv.DictReader(io.StringIO(written(made, "csv"))))[1]["arm"] == f"'{AWKWARD}"


def test_the_table_fits_100_columns_without_cutting_a_figure(tmp_path):
    text = written(campaign(tmp_path, "x" * 64, scale=1000), "table")
    assert max(map(len, text.splitlines())) <= 100
    assert "\u2026" not in text
    assert "+1.67%" in text


def test_the_table_says_what_seconds_mean_for_hours(tmp_path):
    text = " ".join(written(campaign(tmp_path, "docker"), "table").split())
    for part in ("+14.05%", "+500.0 +/-0.0", "job of 6 h", "+0.0023%", "extrapolation"):
        assert part in text
    assert "control costs nothing, yet its interval reaches" in text


def test_a_control_that_differs_comes_first(tmp_path):
    made = MadeUp(tmp_path, ["native", "control"])
    made.attempt([{"native": 1.0, "control": time_s} for time_s in (1.10, 1.11, 1.09, 1.10)])
    assert written(made, "table").startswith("WARNING: control is native under another name")
