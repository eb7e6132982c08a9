"""Reports go by the cause of a missing verdict, whatever its wording."""

from dataclasses import replace

from heptare.analysis.result import analyze
from heptare.inputs.campaign.reader import read_measurements
from heptare.report.plots import forest
from support.made_up import MadeUp


def test_the_forest_plot_says_in_short_why_an_arm_has_no_figure(tmp_path):
    made = MadeUp(tmp_path, ["native", "docker", "refused", "absent"], rounds=5)
    made.attempt([{"native": 10 + 0.013 * n, "docker": 12 + 0.017 * n} for n in range(5)])
    measurements = read_measurements(made.folder)
    design = replace(measurements.design, cannot_run={"": {"refused": "some other words"}})
    figure = forest.draw(analyze(replace(measurements, design=design)))
    words = [text.get_text() for text in figure.axes[0].texts]
    assert words == ["over", "cannot run", "not measured", "budget 2%"]
