import pytest

JOB = '[workload]\ncommand = ["true"]\nexpected_s = 1\n[arms.native]\n'
SIZES = """job_hours = 6
[arms.native]
[workloads.a]
command = ["true"]
family = "job"
expected_s = 10
[workloads.b]
command = ["true"]
family = "job"
"""
KERNELS = '[kernels.stock]\n[kernels.other]\nboot = ["pti=on"]\n'


@pytest.mark.parametrize(
    ("plan", "cause", "fix"),
    [
        (f"{SIZES}expected_s = 12\n", "too close", "1.5 times as long"),
        (f"rounds = 1\n{JOB}", "one round", "rounds = 6"),
        (f"boots = 2\n{JOB}{KERNELS}", "2 boots", "3 or more"),
    ],
)
def test_run_says_beforehand_that_a_plan_cannot_reach_a_verdict(site, plan, cause, fix):
    warning, advice = site.run(plan, "--dry-run").stderr.splitlines()
    assert cause in warning
    assert fix in advice


@pytest.mark.parametrize("plan", [JOB, f"{SIZES}expected_s = 30\n", JOB + KERNELS])
def test_a_sound_plan_gets_no_warning(site, plan):
    assert not site.run(plan, "--dry-run").stderr


def test_submit_warns_of_two_nodes_before_it_asks_the_scheduler(site):
    plan = site.write("plan.toml", f'nodes = ["wn1", "wn2"]\n{JOB}')
    done = site.heptare("submit", plan, "--to", "slurm", "--dry-run")
    assert done.stderr.startswith("warning: the interval will rest on two nodes")
