"""Learns profiles from a traced run of a plan's workloads, and tries them, in short campaigns."""

import secrets
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.campaign.run import start
from heptare.confine import learned
from heptare.confine.trace import Trace
from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.core.programs import search_path
from heptare.core.record_types import TrialRecord, UnavailableRecord
from heptare.core.records import read_records, record_files
from heptare.core.spec import Arm, Confinement, Guest, Kernel, Workload
from heptare.node.worker import OUTSIDER
from heptare.plan.resolve import ResolvedPlan

# Harmless commands, by a system call that each needs and few jobs make.
OUTSIDERS = {
    "mknodat": ["mkfifo", "pipe"],
    "symlinkat": ["ln", "-s", "a", "b"],
    "syncfs": ["sync", "-f", "."],
}
NATIVE = Arm("native", "native")


def _run(
    plan: ResolvedPlan, folder: Path, arms: list[Arm], mirror: str | None, *, guest: bool = False
) -> list[TrialRecord | UnavailableRecord]:
    """One trial of each workload under each arm. Returns the records of trials and failures."""
    campaign = replace(
        plan.campaign,
        id=secrets.token_hex(4),
        arms=arms,
        baseline=arms[0].name,
        control=None,
        slots=[1],
        rounds=1,
        max_rounds=None,
        precision_pct=None,
        skip_unavailable=True,
        kernels=[Kernel("stock", [], image="".join(k.image for k in plan.campaign.kernels[:1]))]
        * guest,
        boots=1,
        guest=plan.campaign.guest or Guest() if guest else None,
    )
    if start(replace(plan, campaign=campaign), folder, mirror):
        raise HeptareError("the workload could not be run", "see the message above")
    records = (each for path in record_files(folder) for each in read_records(path, say))
    return [each for each in records if each["kind"] == "trial" or each["kind"] == "unavailable"]


def _failure(record: TrialRecord | UnavailableRecord) -> str | None:
    return record["failure"] if record["kind"] == "trial" else record["cause"]


def learn(plan: ResolvedPlan, folder: Path, name: str, mirror: str | None) -> tuple[Path, Path]:
    """The seccomp profile and the AppArmor one."""
    if not (strace := shutil.which("strace", path=search_path())):
        raise HeptareError("learning needs strace", "install the package strace")
    traces = folder.absolute() / "traces"
    traces.mkdir(parents=True)
    tracer = [
        strace,
        "-ff",
        "-qq",
        "-y",
        "-xx",
        "-s",
        "0",
        "-A",
        "-o",
        str(traces / "process"),
        "--",
    ]
    say("Tracing the workload")
    try:
        records = _run(plan, folder / "learning", [Arm("traced", "command", prefix=tracer)], mirror)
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
    """Whether the workloads pass, and whether what is outside the profile is denied.

    AppArmor is tried in a guest, since only root could load the profile here.
    """
    arms, guest = (
        [NATIVE, replace(NATIVE, name="confined", confinement=confinement)],
        bool(confinement.apparmor),
    )
    records = _run(plan, folder, arms, mirror, guest=guest)
    failures = list(map(_failure, records))
    outputs = {(r["workload"], *r["checksums"]) for r in records if r["kind"] == "trial"}
    if any(failures):
        yield False, f"the workload fails: {next(filter(None, failures))}"
    elif len(outputs) > len(plan.campaign.workloads):
        yield False, "the workload gives another output"
    else:
        checked = all(workload.outputs for workload in plan.campaign.workloads)
        yield True, "the workload passes" + ", with the same output" * checked

    unknown = (
        words
        for call, words in OUTSIDERS.items()
        if f'"{call}"' not in confinement.seccomp
        and f'/{words[0]}"' not in confinement.apparmor_text
    )
    outsider = Workload(OUTSIDER, next(unknown, OUTSIDERS["syncfs"]), built_in=OUTSIDER)
    outside = ResolvedPlan(replace(plan.campaign, workloads=[outsider]), {}, plan.text)
    say("Trying what lies outside the profile, which should fail")
    records = _run(outside, folder.with_name(f"{folder.name}-outside"), arms, mirror, guest=guest)
    denials = [r["cause"] for r in records if r["kind"] == "unavailable" and r["started"]]
    yield (
        bool(denials),
        f"`{' '.join(outsider.command)}` "
        + (f"is denied: {denials[0]}" if denials else "is not denied"),
    )
