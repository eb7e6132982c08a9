"""Runs the two campaigns of an explanation: a traced run, and the unit costs in every arm."""

import json
import shutil
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from heptare.campaign.folder import EXPLANATION_FILE, holding_campaigns
from heptare.campaign.run import start
from heptare.campaign.side_runs import ExplainRun, arms_to_try, plan_for
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import listed, say
from heptare.core.programs import search_path
from heptare.core.records import records_of
from heptare.core.spec import FULL, STOPWATCH, Workload
from heptare.core.whole_files import discard, write_whole
from heptare.explain.counting import STRACE, Operations
from heptare.explain.prediction import Traced
from heptare.node.runtimes import RUNTIMES
from heptare.plan.resolve import ResolvedPlan
from heptare.plan.workloads import sized
from heptare.software.workloads import built_in

FORMAT = 1
COSTS_FOLDER = "costs"
UNIT_COSTS = "unit costs"
MIN_ROUNDS, MAX_ROUNDS = 3, 30
TRACE = "HEPTARE_TRACE"
# The warm-up is the traced run, so the workload runs twice and not four times.
TRACING = f'[ -z "${TRACE}" ] || set -- "$0" {" ".join(STRACE)} -o "${TRACE}" -- "$@"; exec "$@"'


@dataclass(frozen=True)
class Explanation:
    """What `explanation.json` holds, under these keys."""

    jobs: list[Traced]
    measured_in: str | None  # The path from this folder to the campaign with the workloads' times.
    format: int = FORMAT


def read_explanation(folder: Path) -> Explanation:
    try:
        data = json.loads((folder / EXPLANATION_FILE).read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{folder / EXPLANATION_FILE} has a later format", "upgrade heptare")
        return Explanation([Traced(**traced) for traced in data["jobs"]], data["measured_in"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / EXPLANATION_FILE} is damaged: {error!r}", "explain it again"
        ) from error


def explain(
    plan: ResolvedPlan,
    folder: Path,
    mirror: str | None,
    *,
    measured_in: Path | None,
    measure: bool,
    skip_unavailable: bool,
) -> int:
    """Trace the workloads, measure the unit costs, and return the campaigns' exit status."""
    campaign = plan.campaign
    arms = arms_to_try(campaign)
    workloads = [w for w in campaign.workloads if not w.time_boxed and w.command[0] != STOPWATCH]
    if not workloads or len(arms) < 2:
        raise InputError(
            "there is nothing to explain: that takes two arms, and a workload that is a whole job",
            'add an arm, or a workload with command = [...] or name = "pbpb"',
        )
    if campaign.kernels:
        say("note: arms are explained on the running kernel, so the plan's kernels are left out")
    timed = workloads if measure and not measured_in else []
    where = COSTS_FOLDER if timed else None
    if measured_in:
        where = str(measured_in.resolve())
    costs = ExplainRun(
        workloads=[*timed, _unit_costs(workloads[0])],
        arms=arms,
        slots=next((slots for slots in campaign.slots if slots != FULL), FULL),
        rounds=min(max(campaign.rounds, MIN_ROUNDS), MAX_ROUNDS),
        skip_unavailable=skip_unavailable,
    )
    with holding_campaigns(folder, plan):
        traces = _trace(plan, workloads, folder, mirror, skip_unavailable=skip_unavailable)
        text = json.dumps(asdict(Explanation(traces, where)), indent=1)
        write_whole(folder / EXPLANATION_FILE, f"{text}\n".encode())
        also = f", and {listed(workload.name for workload in timed)}" if timed else ""
        say(f"Measuring the unit costs{also}")
        try:
            return start(plan_for(costs, plan), folder / COSTS_FOLDER, mirror)
        finally:
            if not (folder / COSTS_FOLDER).exists():  # Without them, the rest explains nothing.
                discard(folder, itself=False)


def _unit_costs(like: Workload) -> Workload:
    """Give it the CPUs and memory of `like`, so that a full node holds as many copies of both."""
    general = Workload(
        name=UNIT_COSTS, command=[], cpus_per_slot=like.cpus_per_slot, memory_mb=like.memory_mb
    )
    return sized(built_in("unit-costs"), "smoke" if like.size == "smoke" else "standard", general)


def _trace(
    plan: ResolvedPlan,
    workloads: list[Workload],
    folder: Path,
    mirror: str | None,
    *,
    skip_unavailable: bool,
) -> list[Traced]:
    if not (strace := shutil.which("strace", path=search_path())):
        raise HeptareError("counting a job's calls needs strace", "install the package strace")
    campaign = plan.campaign
    (baseline,) = (arm for arm in campaign.arms if arm.name == campaign.baseline)
    if not RUNTIMES[baseline.runtime].is_native or baseline.confinement:
        cause = f'the job is traced in the baseline, and "{baseline.name}" is not plain native'
        raise InputError(cause, 'add [arms.native], and set baseline = "native"')
    with tempfile.TemporaryDirectory(prefix="heptare-traces-", dir=campaign.scratch) as traces:
        traced = [
            replace(
                workload,
                command=["sh", "-c", TRACING, strace, *workload.command],
                warmup_env={TRACE: f"{traces}/{number}"},
                loop_over_warmup=1,
                timeout_s=None,
            )
            for number, workload in enumerate(workloads)
        ]
        once = ExplainRun(
            workloads=traced, arms=[baseline], slots=1, rounds=1, skip_unavailable=skip_unavailable
        )
        say("Tracing each workload once, and then running it untraced")
        if start(plan_for(once, plan), folder / "trace", mirror):
            raise HeptareError("the workload could not be traced", "see the message above")
        return [_counted(folder, w.name, Path(w.warmup_env[TRACE])) for w in traced]


def _counted(folder: Path, workload: str, trace: Path) -> Traced:
    (trial,) = (
        trial for trial in records_of(folder / "trace", "trial") if trial["workload"] == workload
    )
    if trial["failure"]:
        raise HeptareError(f"{workload} failed: {trial['failure']}", f"see {folder}/trace/logs")
    operations = Operations()
    with trace.open(errors="replace") as lines:
        operations.read(lines)
    usage = {name: values[0] for name, values in trial["usage"].items()}
    counts = {**operations.counts, "starts": 1, "waits": usage["voluntary_switches"]}
    counts["faults"] = usage["minor_faults"] + usage["major_faults"]
    wall_s = trial["metrics"]["wall_s"]["values"][0]
    return Traced(workload, wall_s, operations.calls, counts, dict(operations.not_in_gvisor))
