"""Learns seccomp and AppArmor profiles from a traced run of a plan's workloads, and tries them."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.campaign.run import start
from heptare.campaign.side_runs import ConfineRun, plan_for
from heptare.confine import learned
from heptare.confine.trace import Trace
from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.core.programs import search_path
from heptare.core.record_types import TrialRecord, UnavailableRecord
from heptare.core.records import read_records, record_files
from heptare.core.spec import Arm, Confinement, Workload
from heptare.node.worker import OUTSIDER
from heptare.plan.resolve import ResolvedPlan

# Each of these harmless commands needs a system call that few workloads make.
OUTSIDERS = {
    "mknodat": ["mkfifo", "pipe"],
    "symlinkat": ["ln", "-s", "a", "b"],
    "syncfs": ["sync", "-f", "."],
}
NATIVE = Arm(name="native", runtime="native")
STRACE = ["-ff", "-qq", "-y", "-xx", "-s", "0", "-A"]


def _records_of(
    run: ConfineRun, plan: ResolvedPlan, folder: Path, mirror: str | None
) -> list[TrialRecord | UnavailableRecord]:
    """Do the run, and return the records of its trials and of the arms that could not run."""
    if start(plan_for(run, plan), folder, mirror):
        raise HeptareError("the workload could not be run", "see the message above")
    records = (record for path in record_files(folder) for record in read_records(path, say))
    return [r for r in records if r["kind"] == "trial" or r["kind"] == "unavailable"]


def _failure(record: TrialRecord | UnavailableRecord) -> str | None:
    return record["failure"] if record["kind"] == "trial" else record["cause"]


def learn(plan: ResolvedPlan, folder: Path, name: str, mirror: str | None) -> tuple[Path, Path]:
    """Write the seccomp profile and the AppArmor profile, and return their paths."""
    if not (strace := shutil.which("strace", path=search_path())):
        raise HeptareError("learning needs strace", "install the package strace")
    traces = folder.absolute() / "traces"
    traces.mkdir(parents=True)
    tracer = [strace, *STRACE, "-o", str(traces / "process"), "--"]
    run = ConfineRun(
        workloads=plan.campaign.workloads,
        arms=[Arm(name="traced", runtime="command", prefix=tracer)],
    )
    say("Tracing the workload")
    try:
        records = _records_of(run, plan, folder / "learning", mirror)
        trace = Trace()
        for path in traces.iterdir():
            with path.open(errors="replace") as lines:
                trace.read(lines)
    finally:
        shutil.rmtree(traces)
    if failures := list(filter(None, map(_failure, records))):
        raise HeptareError(f"the traced run failed: {failures[0]}", f"see {folder}/learning/logs")
    seccomp, apparmor = folder / f"{name}.seccomp.json", folder / f"{name}.apparmor"
    seccomp.write_text(learned.seccomp_profile(trace))
    apparmor.write_text(learned.apparmor_profile(trace, f"heptare-{name}"))
    say(f"It made {len(trace.calls)} kinds of system call, on {len(trace.files)} files.")
    return seccomp, apparmor


def show(
    plan: ResolvedPlan, folder: Path, confinement: Confinement, mirror: str | None
) -> Iterator[tuple[bool, str]]:
    """Show whether the workloads pass, and whether what is outside the confinement is denied.

    AppArmor is tried in a guest, since only root could load its profile here.
    """
    workloads = plan.campaign.workloads
    arms = [NATIVE, replace(NATIVE, name="confined", confinement=confinement)]
    in_guest = bool(confinement.apparmor)
    inside = ConfineRun(workloads=workloads, arms=arms, in_guest=in_guest)
    records = _records_of(inside, plan, folder, mirror)
    failures = list(map(_failure, records))
    outputs = {(r["workload"], *r["checksums"]) for r in records if r["kind"] == "trial"}
    if any(failures):
        yield False, f"the workload fails: {next(filter(None, failures))}"
    elif len(outputs) > len(workloads):
        yield False, "the workload gives another output"
    elif all(workload.outputs for workload in workloads):
        yield True, "the workload passes, with the same output"
    else:
        yield True, "the workload passes"

    outsider = _outsider(confinement)
    outside = ConfineRun(workloads=[outsider], arms=arms, in_guest=in_guest)
    without_inputs = ResolvedPlan(plan.campaign, {}, plan.text)
    say("Trying what lies outside the profile, which should fail")
    records = _records_of(
        outside, without_inputs, folder.with_name(f"{folder.name}-outside"), mirror
    )
    denials = [r["cause"] for r in records if r["kind"] == "unavailable" and r["started"]]
    outcome = f"is denied: {denials[0]}" if denials else "is not denied"
    yield bool(denials), f"`{' '.join(outsider.command)}` {outcome}"


def _outsider(confinement: Confinement) -> Workload:
    """Return a harmless command that needs something which the confinement does not allow."""
    unknown = (
        words
        for call, words in OUTSIDERS.items()
        if f'"{call}"' not in confinement.seccomp
        and f'/{words[0]}"' not in confinement.apparmor_text
    )
    return Workload(name=OUTSIDER, command=next(unknown, OUTSIDERS["syncfs"]), built_in=OUTSIDER)
