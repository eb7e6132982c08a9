"""The whole study, from `heptare init` to the commands that submit it."""

from support.schedulers import on
from support.site import CHECKOUT


@on("slurm")
def test_the_dry_run_of_the_whole_study_is_the_one_in_the_docs(stack, login):
    plan = login.heptare("init", "--from", "full-study", "-").stdout
    done = login.submit(f'{plan}[slurm]\nnodes = ["wn1"]\n', "--dry-run")
    cost, _, _ = done.stdout.partition("sbatch ")
    assert "node-hours" in cost
    assert cost in (CHECKOUT / "docs/published.md").read_text()
    assert "the kernels will get no interval" in done.stderr
