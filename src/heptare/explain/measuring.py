"""Runs the two campaigns of an explanation: a traced run, and the unit costs in every arm."""

import contextlib
import json
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from heptare.campaign.folder import EXPLANATION_FILE, holding_campaigns
from heptare.campaign.run import start
from heptare.campaign.side_runs import ExplainRun, arms_to_try, plan_for
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import listed, say
from heptare.core.records import records_of
from heptare.core.spec import FULL, STOPWATCH, Arm, Campaign, Workload, read_campaign
from heptare.core.whole_files import discard, write_whole
from heptare.explain import tracer
from heptare.explain.counting import Operations
from heptare.explain.places import REPLAYED, FileUse, Place, metric_of, places_of
from heptare.explain.prediction import Traced
from heptare.node.runtimes import RUNTIMES
from heptare.plan.resolve import ResolvedPlan
from heptare.plan.workloads import sized
from heptare.software.workloads import built_in

FORMAT = 2
COSTS_FOLDER = "costs"
UNIT_COSTS = "unit costs"
MIN_ROUNDS, MAX_ROUNDS = 3, 30
SAMPLE_FILE = "sample"
FOUND = "found_pct"  # This much of the sample is there in the arm.
REPLAY_LIMIT_S = 3600  # A mount may be any number of times slower than the baseline's.


@dataclass(frozen=True)
class Explanation:
    """What `explanation.json` holds, under these keys."""

    jobs: list[Traced]
    measured_in: str | None  # The path from this folder to the campaign with the workloads' times.
    format: int = FORMAT


def _traced_from(data: dict[str, Any]) -> Traced:
    return Traced(**{**data, "places": [Place(**place) for place in data.get("places", [])]})


def read_explanation(folder: Path) -> Explanation:
    try:
        data = json.loads((folder / EXPLANATION_FILE).read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{folder / EXPLANATION_FILE} has a later format", "upgrade heptare")
        return Explanation([_traced_from(job) for job in data["jobs"]], data["measured_in"])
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
    baseline = _traceable_baseline(campaign)
    temporary = tempfile.TemporaryDirectory(prefix="heptare-traces-", dir=campaign.scratch)
    with holding_campaigns(folder, plan), temporary as name:
        traces = Path(name).resolve()
        _trace(plan, workloads, baseline, folder, traces, mirror)
        jobs = [_counted(folder, job, traces / str(at)) for at, job in enumerate(workloads)]
        text = json.dumps(asdict(Explanation(jobs, where)), indent=1)
        write_whole(folder / EXPLANATION_FILE, f"{text}\n".encode())
        inputs, replays = dict(plan.inputs), []
        for at, (traced, workload) in enumerate(zip(jobs, workloads, strict=True)):
            inputs[f"inputs/files-{at}"] = {SAMPLE_FILE: traces / f"{at}.{SAMPLE_FILE}"}
            replays.append(_replay(traced, workload, f"inputs/files-{at}"))
        costs = ExplainRun(
            workloads=[*timed, _unit_costs(workloads[0]), *replays],
            arms=arms,
            slots=next((slots for slots in campaign.slots if slots != FULL), FULL),
            rounds=min(max(campaign.rounds, MIN_ROUNDS), MAX_ROUNDS),
            skip_unavailable=skip_unavailable,
        )
        also = f", and {listed(workload.name for workload in timed)}" if timed else ""
        say(f"Measuring the unit costs{also}")
        try:
            with_samples = replace(plan, inputs=inputs)
            return start(plan_for(costs, with_samples), folder / COSTS_FOLDER, mirror)
        finally:
            if not (folder / COSTS_FOLDER).exists():  # Without them, the rest explains nothing.
                discard(folder, itself=False)


def _unit_costs(like: Workload) -> Workload:
    """Give it the CPUs and memory of `like`, so that a full node holds as many copies of both."""
    general = Workload(
        name=UNIT_COSTS, command=[], cpus_per_slot=like.cpus_per_slot, memory_mb=like.memory_mb
    )
    return sized(built_in("unit-costs"), "smoke" if like.size == "smoke" else "standard", general)


def _replay(traced: Traced, job: Workload, inputs: str) -> Workload:
    """Each of its trials has a new container, whose mounts are as cold as the job finds them."""
    metrics = {
        metric_of(at, count): {"unit": "ns", "better": "lower"}
        for at, place in enumerate(traced.places)
        for count in place.counts
        if count in REPLAYED
    }
    return Workload(
        name=traced.replay,
        command=[STOPWATCH, "replay", SAMPLE_FILE],
        built_in="unit-costs",
        inputs=inputs,
        software=job.software,
        binds=job.binds,
        cpus_per_slot=job.cpus_per_slot,
        memory_mb=job.memory_mb,
        timeout_s=REPLAY_LIMIT_S,
        metrics={**metrics, FOUND: {"unit": "%", "better": "higher"}},
        time_boxed=True,
        cold=job.cold,
    )


def _traceable_baseline(campaign: Campaign) -> Arm:
    (baseline,) = (arm for arm in campaign.arms if arm.name == campaign.baseline)
    runtime = RUNTIMES[baseline.runtime]
    hindrances = {
        "is confined": baseline.confinement,
        "has a kernel of its own": runtime.may_lack_syscalls or "memory_mb" in runtime.keys,
        "gets only copies of the binds": baseline.holds_software or baseline.software_from,
    }
    if found := [hindrance for hindrance, applies in hindrances.items() if applies]:
        raise InputError(
            f'the job is traced in the baseline, and "{baseline.name}" {found[0]}',
            "make a plain native or container arm the baseline",
        )
    return baseline


def _trace(
    plan: ResolvedPlan,
    workloads: list[Workload],
    baseline: Arm,
    folder: Path,
    traces: Path,
    mirror: str | None,
) -> None:
    """Leave each workload's trace in `traces`, under its number."""
    (bound := traces / "bound").mkdir()
    strace = tracer.strace_for(baseline, bound)
    once = ExplainRun(
        workloads=[
            tracer.traced(workload, baseline, strace, bound / str(at))
            for at, workload in enumerate(workloads)
        ],
        arms=[replace(baseline, command=[])],
        slots=1,
        rounds=1,
        skip_unavailable=False,
    )
    say("Tracing each workload once, and then running it untraced")
    with contextlib.ExitStack() as stack:
        for at in range(len(workloads)):
            stack.enter_context(tracer.kept_in(traces / str(at), bound / str(at)))
        status = start(plan_for(once, plan), folder / "trace", mirror)
    if status:
        raise HeptareError("the workload could not be traced", "see the message above")


def _counted(folder: Path, workload: Workload, trace: Path) -> Traced:
    """Count a trace, and put the sample of its file operations in its stead."""
    trials = records_of(folder / "trace", "trial")
    (trial,) = (trial for trial in trials if trial["workload"] == workload.name)
    if trial["failure"]:
        cause = f"{workload.name} failed: {trial['failure']}"
        raise HeptareError(cause, f"see {folder}/trace/logs")
    campaign = read_campaign(folder / "trace")
    files = FileUse(places_of(campaign, workload), f"/heptare-{campaign.id}-")
    operations = Operations(files)
    with trace.open(errors="replace") as lines:
        operations.read(lines)
    trace.unlink()
    trace.with_suffix(f".{SAMPLE_FILE}").write_bytes(files.sample())
    usage = {name: values[0] for name, values in trial["usage"].items()}
    counts = {**operations.counts, "starts": 1, "waits": usage["voluntary_switches"]}
    counts["faults"] = usage["minor_faults"] + usage["major_faults"]
    wall_s = trial["metrics"]["wall_s"]["values"][0]
    unusual = dict(operations.not_in_gvisor)
    return Traced(workload.name, wall_s, operations.calls, counts, unusual, files.places())
