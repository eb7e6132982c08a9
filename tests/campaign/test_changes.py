"""`--compare campaign` lists every change of a plan that can affect a time."""

from dataclasses import fields, replace

import pytest

from heptare.analysis.changes import NO_EFFECT, changes
from heptare.core.spec import (
    Arm,
    Batch,
    Campaign,
    Confinement,
    Cvmfs,
    Guest,
    Kernel,
    Setting,
    Workload,
)
from heptare.inputs.measurements import Origin

ARM, JOB, KERNEL = Arm("arm", "docker"), Workload("job", ["job"]), Kernel("stock", [])
OLD = Campaign("old", 1, [JOB], [ARM], "arm", None, [1], 6, 2.0, kernels=[KERNEL])
OLD = replace(OLD, scheduler="slurm", guest=Guest(), software={"physics": "1"})
# A part of a campaign, and how another one is put in its place.
PARTS = [
    (OLD, lambda new: new),
    (ARM, lambda new: replace(OLD, arms=[new])),
    (Confinement(), lambda new: replace(OLD, arms=[replace(ARM, confinement=new)])),
    (JOB, lambda new: replace(OLD, workloads=[new])),
    (KERNEL, lambda new: replace(OLD, kernels=[new])),
    (Guest(), lambda new: replace(OLD, guest=new)),
    (Cvmfs(), lambda new: replace(OLD, cvmfs=new)),
    (Batch(), lambda new: replace(OLD, batch={"slurm": new})),
]
OTHER_VALUES = {
    (Campaign, "arms"): [replace(ARM, name="other")],
    (Campaign, "workloads"): [replace(JOB, name="other")],
    (Campaign, "kernels"): [],
    (Campaign, "batch"): {"slurm": Batch(exclusive=False)},
    (Campaign, "guest"): None,
    (Campaign, "cvmfs"): Cvmfs(cache="cold"),
    (Campaign, "software"): {"physics": "2"},
    (Arm, "confinement"): Confinement(no_new_privileges=True),
    (Kernel, "settings"): [Setting("boot", "pti", "on")],
}


def listed_changes(old, new):
    origins = [
        Origin(input=name, campaign=plan, nodes={}, arms=[], finished_blocks=0, planned_blocks=0)
        for name, plan in (("old", old), ("new", new))
    ]
    return {change.what: (change.old, change.new) for change in changes(origins, ["old", "new"])}


def another(value):
    if isinstance(value, bool):
        return not value
    return {list: ["other"], dict: {"other": "1"}, int: 77, float: 77.0}.get(type(value), "other")


@pytest.mark.parametrize(("part", "with_part"), PARTS, ids=[type(p).__name__ for p, _ in PARTS])
def test_a_change_of_any_field_is_listed_unless_it_cannot_affect_a_time(part, with_part):
    names, without_effect = {field.name for field in fields(part)}, NO_EFFECT.get(type(part), set())
    assert without_effect <= names
    for name in names - without_effect:
        value = OTHER_VALUES.get((type(part), name), another(getattr(part, name)))
        assert listed_changes(OLD, with_part(replace(part, **{name: value}))), name


def test_a_repeated_campaign_has_no_changes():
    request = {"slurm": Batch(nodes=["wn1"])}
    assert not listed_changes(OLD, replace(OLD, id="new", seed=2, created="today", batch=request))


def test_a_new_seccomp_profile_is_named_by_its_digest():
    confined = replace(OLD, arms=[replace(ARM, confinement=Confinement(seccomp="{}"))])
    assert listed_changes(OLD, confined) == {"arm: seccomp": ("none", "the profile 44136fa3")}


def test_a_changed_secret_is_listed_and_not_shown():
    old, new = (
        replace(OLD, arms=[replace(ARM, env={"TOKEN": word}, options=["--password", word, more])])
        for word, more in (("hunter2", "-a"), ("hunter3", "-b"))
    )
    assert listed_changes(old, new) == {
        "arm: env": ("{'TOKEN': '***'}", "the same with another hidden value"),
        "arm: options": ("['--password', '***', '-a']", "['--password', '***', '-b']"),
    }
