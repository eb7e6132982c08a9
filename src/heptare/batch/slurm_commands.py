"""Calls Slurm's commands, and reads the output that is the same from release to release."""

import os
import re
import signal
import subprocess
import time

from heptare.batch.scheduler import NoAnswerError, NoRoomError, Queued, RefusedError
from heptare.core.errors import HeptareError

LIMIT_S = 120
# An enclosing job's variables, or a user's defaults, would change the request or the output.
SLURMS_OWN = re.compile(r"(SLURMD?|SBATCH|SQUEUE|SCANCEL|SCONTROL|SRUN|SALLOC)_")
NEEDED = re.compile(r"SLURM_(CONF|CONF_SERVER|JWT|SACK_\w+)")
SILENT = re.compile(
    r"timed out|Unable to contact|connect failure|Zero Bytes|try again|please retry", re.I
)
NO_ROOM = re.compile(r"MaxSubmit|GrpSubmit|MaxJobCount")
FULL_QUEUE = b"sleeping and retrying"  # sbatch would go on with that for two minutes.
GLANCE_S = 0.2  # It first sleeps for a second.

# squeue shows a reason's name (job_state_reason.c in Slurm), or a sentence where Slurm has one.
NEVER_STARTS = re.compile(
    r"JobHeld\w+|JobHoldMaxRequeue|.* requeued (in )?held( state)?|DependencyNeverSatisfied"
    r"|Invalid(Account|QOS)|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+|DeadLine"
    r"|Reservation(Deleted|Invalid)|Reservation \S+ (was deleted|is invalid)|BadConstraints"
)
# A job with several partitions shows the reason of one, while another may yet run it.
# PartitionNodeLimit is not among these, since nodes that are down or drained give it too.
NEVER_IN_PARTITION = re.compile(
    r"Partition(TimeLimit|Config)|MaxMemPerLimit|(QOS|Account)NotAllowed"
    r"|.* permitted to use this partition.*"
)
FOR_A_NODE = re.compile(r"None|Resources|Priority|Nodes required for job are .*")
WAITING = ("PENDING", "REQUEUED", "REQUEUE_FED", "SUSPENDED", "STOPPED")
HELD = ("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")
QUEUE_FORMAT = "%i|%K|%T|%j|%r"
LATER = "try again when Slurm answers; the jobs that it has are not affected"
WHEN_ROOM = "try again when some jobs have ended"


def _run(argv: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    env = {k: v for k, v in os.environ.items() if NEEDED.fullmatch(k) or not SLURMS_OWN.match(k)}
    deadline = time.monotonic() + LIMIT_S
    with subprocess.Popen(
        argv,
        env={**env, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        process_group=0,  # A site's sbatch may be a script around the real one.
    ) as process:
        try:
            while time.monotonic() < deadline:
                try:
                    stdout, stderr = process.communicate(timeout=GLANCE_S)
                except subprocess.TimeoutExpired as so_far:
                    if FULL_QUEUE in (so_far.stderr or b""):
                        raise NoRoomError("Slurm's queue is full", WHEN_ROOM) from None
                else:
                    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)
            raise NoAnswerError(f"{argv[0]} gave no answer within {LIMIT_S} s", LATER)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def call(*argv: str) -> str:
    """The command's output. The cause of a refusal is Slurm's own words and nothing else."""
    try:
        done = _run(argv)
    except FileNotFoundError as error:
        raise HeptareError(
            f"{argv[0]} is not in PATH", "run this on a login node, or try `make cluster`"
        ) from error
    if done.returncode == 0:
        return done.stdout
    said = "; ".join(filter(None, done.stderr.splitlines()))[-500:] or f"{argv[0]} failed"
    if SILENT.search(said):
        raise NoAnswerError(said, LATER)
    if argv[0] == "squeue":
        raise NoAnswerError(said, "run this where `squeue` works, such as on a login node")
    if argv[0] == "scancel":
        raise RefusedError(said, "run this as the user who submitted the jobs")
    if NO_ROOM.search(said):
        raise NoRoomError(said, WHEN_ROOM)
    raise RefusedError(said, f"see that `{argv[0]}` works here")


def job_id(output: str) -> tuple[str, str | None]:
    """The ID and the cluster from `sbatch --parsable`, around which a site may print notices."""
    found = re.findall(r"^(?:Submitted batch job )?(\d+)(?:;(\S+))?\s*$", output, re.M)
    if not found:
        raise NoAnswerError(
            f"sbatch printed no job ID: {output.strip()[-200:]}",
            "see with `heptare status` whether the jobs are there",
        )
    return found[-1][0], found[-1][1] or None


def queued_jobs(output: str, prefix: str, *, several_partitions: bool = False) -> dict[str, Queued]:
    """Read `squeue --array` in QUEUE_FORMAT. Our jobs' names are `prefix` and a group's number."""
    jobs: dict[str, Queued] = {}
    for line in output.splitlines():
        fields = [field.strip() for field in line.split("|", 4)]
        if len(fields) < 5 or not fields[3].startswith(prefix):
            continue
        identifier, index, state, name, reason = fields
        job = f"{name.removeprefix(prefix)}-{index}"
        never = NEVER_STARTS.fullmatch(reason) or (
            not several_partitions and NEVER_IN_PARTITION.fullmatch(reason)
        )
        if state in HELD or (state == "PENDING" and never):
            jobs.setdefault(job, Queued(identifier, "stuck", reason))
        elif state in WAITING:
            shown = "" if reason == "None" else reason
            lacks_node = state == "PENDING" and bool(FOR_A_NODE.fullmatch(reason))
            jobs[job] = Queued(identifier, "waiting", shown, lacks_node)
        else:
            jobs[job] = Queued(identifier, "running")
    return jobs
