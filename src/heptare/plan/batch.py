"""Checks what a plan asks of the schedulers."""

import re

from heptare.core.spec import FULL, Batch
from heptare.plan.model import JobKeys, SchedulerTable
from heptare.plan.read import PlanFile

# heptare finds its jobs, their blocks and their logs through these.
RESERVED = {
    "slurm": r"(--(array|job-name|chdir|output|error|time|wrap|wait|test-only)(=|$)|-[aJDoetW])",
    "htcondor": r"(?i)\s*(queue\b|(executable|arguments|initialdir|output|error|universe)\s*=)",
}


def resolve_batch(file: PlanFile, scheduler: str | None) -> dict[str, Batch]:
    tables = {"slurm": file.plan.slurm, "htcondor": file.plan.htcondor}
    batch = {name: _batch(file, name, table) for name, table in tables.items()}
    if scheduler and not batch[scheduler].exclusive and FULL in file.plan.slots:
        raise file.error(
            ["slots"], '"full" needs whole nodes', "give a number of slots, or remove exclusive"
        )
    return batch


def _batch(file: PlanFile, name: str, table: SchedulerTable) -> Batch:
    for option in table.options:
        if re.match(RESERVED[name], option):
            raise file.error([name, "options"], f"heptare sets {option} itself", "remove it")
        if name == "htcondor" and not re.match(r"\s*[+\w.]+\s*=", option):
            fix = 'write each as a line of a submit file: "+MaxRuntime = 3600"'
            raise file.error([name, "options"], f"{option} is not KEY = VALUE", fix)
    common = {
        key: getattr(table if key in table.model_fields_set else file.plan, key)
        for key in JobKeys.model_fields
    }
    settings = table.model_dump(exclude=set(SchedulerTable.model_fields), exclude_none=True)
    return Batch(
        **common,
        node_types=table.node_types,
        python=table.python,
        settings=settings,
        options=table.options,
    )
