"""What a dry run says of time and precision, and that the whole study keeps its promise."""

import os
import re

import numpy as np
import pytest

from heptare.analysis.estimate import paired_overhead_pct
from heptare.batch.jobs import cut_into_jobs
from heptare.campaign.forecast import cost_on_scheduler
from heptare.campaign.precision import half_width_pct
from heptare.campaign.submit import Prepared
from heptare.core.shipped import shipped
from heptare.plan.blocks import all_blocks
from heptare.plan.prospects import obstacles
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.site import CHECKOUT, shell_workload

STUDY = shipped("site-config/full-study.toml").read_text()
ONE_NODE = '[slurm]\nnodes = ["wn1"]\n'
JOB = f"{shell_workload('true', expected_s=59)}[arms.native]\n"
KERNELS = "[kernels.stock]\n[kernels.pti]\n"


def on_slurm(site, text):
    return resolve(read_plan(site.write("plan.toml", text)), "slurm")


def cost(site, text):
    """What `submit` would say, with no Slurm and no software."""
    plan = on_slurm(site, text)
    blocks = all_blocks(plan.campaign)
    jobs = cut_into_jobs(plan.campaign, blocks)
    prepared = Prepared(
        campaign=plan.campaign,
        blocks=len(blocks),
        jobs=len(jobs),
        expected_hours=sum(job.expected_s for job in jobs) / 3600,
        requested_hours=sum(job.minutes for job in jobs) / 60,
        commands=[],
        new_folder=True,
    )
    return cost_on_scheduler(prepared, plan.noise_pct)


def figure(pattern, sentences):
    return float(re.search(pattern.replace("N", r"([\d.]+)"), " ".join(sentences))[1])


def test_on_one_node_the_whole_study_reaches_one_point_in_three_node_hours(site):
    said = cost(site, STUDY + ONE_NODE)
    assert said[0].startswith("160 blocks in 16 jobs")
    assert "with 2 reboots" in said[0]
    assert figure("about N node-hours", said) <= 3
    assert figure(r"\+/-N points between arms at each slot count\.", said) <= 1
    page = (CHECKOUT / "docs/published.md").read_text()
    assert all(f"# {sentence}\n" in page for sentence in said)


def test_the_studys_noise_is_that_of_the_quick_run_in_the_readme(site):
    """The README does not say how many rounds that took. Its most give the largest noise."""
    quick, study = resolve(read_plan(shipped("site-config/quick.toml"))), on_slurm(site, STUDY)
    assert quick.campaign.workloads == study.campaign.workloads
    assert quick.campaign.turn_ms == study.campaign.turn_ms
    intervals = re.findall(r"([-+][\d.]+)% to ([-+][\d.]+)%", (CHECKOUT / "README.md").read_text())
    widest = max(float(high) - float(low) for low, high in intervals) / 2
    assert widest <= half_width_pct(study.noise_pct, quick.campaign.max_rounds, ranged=True)


def test_the_expected_precision_is_what_campaigns_of_that_noise_get():
    rounds = 100 + 0.9 * np.random.default_rng(1).normal(size=(2000, 8))
    found = [paired_overhead_pct(arm, np.full(8, 100.0)).half_width for arm in rounds]
    assert np.mean(found) == pytest.approx(half_width_pct(0.9, 8), rel=0.05)
    assert np.mean(np.array(found) <= 1) == pytest.approx(0.9, abs=0.03)


def test_one_node_gives_the_kernels_no_interval_and_submit_says_so(site):
    (warning,) = obstacles(on_slurm(site, STUDY + ONE_NODE).campaign)
    assert "kernels will get no interval" in warning
    assert not list(obstacles(on_slurm(site, f'nodes = ["a", "b", "c"]\n{STUDY}').campaign))


def test_node_hours_count_the_control_the_warm_ups_and_the_reboots_of_each_node(site):
    plan = f'rounds = 3\npairing = "whole"\n{JOB}{KERNELS}'
    jobs_s = 6 * 2 * (5 + 60 + 60)  # Each job tries, warms up and times two arms.
    said = cost(site, plan)
    assert figure("about N node-hours", said) == round(jobs_s / 3600, 2)
    assert "No node is rebooted" in said[1]
    said = cost(site, f'nodes = ["a", "b", "c"]\n{plan}')
    assert figure("about N node-hours", said) == round(3 * (jobs_s + 600) / 3600, 2)


def test_a_range_of_rounds_gets_its_least_and_its_most(site):
    said = cost(site, f"rounds = {{ min = 6, max = 30 }}\nnoise_pct = 2\n{JOB}")
    least = figure("about N node-hours", said)
    assert figure("N if it takes all 30", said) == pytest.approx(5 * least, abs=0.03)
    assert figure(r"and \+/-N points after all", said) < figure(r"expect \+/-N", said) / 2


def test_a_plan_that_states_no_noise_is_promised_no_precision(site):
    assert "points" not in " ".join(cost(site, JOB))


def test_on_one_machine_each_boot_has_its_reboot_and_its_warm_up(site):
    plan = f'rounds = 6\nboots = 3\nnoise_pct = 1\npairing = "whole"\n{JOB}{KERNELS}'
    said = site.run(plan, "--dry-run").stdout
    assert "about 67 min, with 6 reboots of 5 min" in said  # 12 x 120 s, and 6 x (300 + 130) s
    assert "expect +/-1.05 points" in said
    assert "compared over 3 boots of each" in said


def test_a_dry_run_says_when_the_slots_outnumber_the_cpus(site):
    plan = '[workload]\ncommand = ["true"]\nexpected_s = 10\n[arms.native]\n'
    crowded = site.run(f"slots = [{2 * os.cpu_count()}]\n{plan}", "--dry-run").stdout
    assert "fewer than the slots need" in crowded
    assert "fewer than" not in site.run(f"slots = [1]\n{plan}", "--dry-run").stdout
