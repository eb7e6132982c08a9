"""The two campaigns behind an explanation: a traced run, and the unit costs in every arm."""

import json
import secrets
import shutil
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from heptare.campaign.folder import EXPLANATION_FILE, holding_campaigns
from heptare.campaign.run import start
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import listed, say
from heptare.core.programs import search_path
from heptare.core.records import records_of
from heptare.core.spec import FULL, STOPWATCH, WHOLE, Campaign, Workload
from heptare.core.whole_files import discard, write_whole
from heptare.explain.counting import STRACE, Operations
from heptare.explain.prediction import Traced
from heptare.plan.resolve import ResolvedPlan
from heptare.plan.workloads import sized
from heptare.software.workloads import built_in

FORMAT = 1
COSTS_FOLDER = "costs"
UNIT_COSTS = "unit costs"
TRACE = "HEPTARE_TRACE"
# The warm-up is the traced run, so the job runs twice and not four times.
TRACING = f'[ -z "${TRACE}" ] || set -- "$0" {" ".join(STRACE)} -o "${TRACE}" -- "$@"; exec "$@"'


@dataclass(frozen=True)
class Explanation:
    jobs: list[Traced]
    measured_in: str | None  # the campaign with the jobs' times, from the explanation's folder
    format: int = FORMAT


def read_explanation(folder: Path) -> Explanation:
    try:
        data = json.loads((folder / EXPLANATION_FILE).read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"{folder / EXPLANATION_FILE} has a later format", "upgrade heptare")
        return Explanation([Traced(**each) for each in data["jobs"]], data["measured_in"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / EXPLANATION_FILE} is damaged: {error!r}", "explain it again"
        ) from error


def _here(campaign: Campaign) -> Campaign:
    """On this node as it runs, at the plan's lightest load."""
    counts = [each for each in campaign.slots if each != FULL]
    return replace(
        campaign,
        id=secrets.token_hex(4),
        arms=[a for a in campaign.arms if a.name != campaign.control and a.runtime != "htcondor"],
        control=None,
        slots=counts[:1] or [FULL],
        rounds=min(max(campaign.rounds, 3), 30),
        **dict.fromkeys(["max_rounds", "precision_pct", "job_hours", "scheduler", "guest"]),  # type: ignore[arg-type]
        kernels=[],
        boots=1,
        perf=False,
        pairing=WHOLE,  # as the unit costs must be, which the jobs' times are set against
    )


def explain(
    plan: ResolvedPlan, folder: Path, mirror: str | None, *, measured_in: Path | None, measure: bool
) -> int:
    """Returns the exit status of the campaigns."""
    campaign = _here(plan.campaign)
    jobs = [w for w in campaign.workloads if not w.time_boxed and w.command[0] != STOPWATCH]
    if not jobs or len(campaign.arms) < 2:
        raise InputError(
            "there is nothing to explain: that takes two arms, and a workload that is a whole job",
            'add an arm, or a workload with command = [...] or name = "pbpb"',
        )
    if plan.campaign.kernels:
        say("note: arms are explained on the running kernel, so the plan's kernels are left out")
    timed = jobs if measure and not measured_in else []
    where = str(measured_in.resolve()) if measured_in else COSTS_FOLDER if timed else None
    # As many copies as the first job's, where that is as many as the node holds.
    alike = Workload(
        UNIT_COSTS, [], cpus_per_slot=jobs[0].cpus_per_slot, memory_mb=jobs[0].memory_mb
    )
    units = sized(built_in("unit-costs"), "smoke" if jobs[0].size == "smoke" else "standard", alike)
    costs = replace(campaign, workloads=[*timed, units])
    with holding_campaigns(folder, plan):
        traced = _trace(replace(plan, campaign=replace(campaign, workloads=jobs)), folder, mirror)
        text = json.dumps(asdict(Explanation(traced, where)), indent=1)
        write_whole(folder / EXPLANATION_FILE, f"{text}\n".encode())
        also = f", and {listed(job.name for job in timed)}" if timed else ""
        say(f"Measuring the unit costs{also}")
        try:
            return start(replace(plan, campaign=costs), folder / COSTS_FOLDER, mirror)
        finally:
            if not (folder / COSTS_FOLDER).exists():  # Without them, the rest explains nothing.
                discard(folder, itself=False)


def _trace(plan: ResolvedPlan, folder: Path, mirror: str | None) -> list[Traced]:
    if not (strace := shutil.which("strace", path=search_path())):
        raise HeptareError("counting a job's calls needs strace", "install the package strace")
    campaign = plan.campaign
    (baseline,) = (arm for arm in campaign.arms if arm.name == campaign.baseline)
    if baseline.runtime != "native" or baseline.confinement:
        cause = f'the job is traced in the baseline, and "{baseline.name}" is not plain native'
        raise InputError(cause, 'add [arms.native], and set baseline = "native"')
    with tempfile.TemporaryDirectory(prefix="heptare-traces-", dir=campaign.scratch) as traces:
        workloads = [
            replace(
                each,
                command=["sh", "-c", TRACING, strace, *each.command],
                warmup_env={TRACE: f"{traces}/{number}"},
                loop_over_warmup=1,
                timeout_s=None,
            )
            for number, each in enumerate(campaign.workloads)
        ]
        once = replace(campaign, id=secrets.token_hex(4), arms=[baseline], slots=[1], rounds=1)
        say("Tracing each workload once, and then running it untraced")
        if start(
            replace(plan, campaign=replace(once, workloads=workloads)), folder / "trace", mirror
        ):
            raise HeptareError("the workload could not be traced", "see the message above")
        return [_counted(folder, w.name, Path(w.warmup_env[TRACE])) for w in workloads]


def _counted(folder: Path, workload: str, trace: Path) -> Traced:
    (trial,) = (
        each for each in records_of(folder / "trace", "trial") if each["workload"] == workload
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
