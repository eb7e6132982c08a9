"""Calls Slurm's commands, and reads the output that is the same from release to release."""

import os
import re
import subprocess

from heptare.batch.scheduler import NoAnswerError, NoRoomError, Queued, RefusedError
from heptare.core.errors import HeptareError

LIMIT_S = 120
# An enclosing job's variables, or a user's defaults, would change the request or the output.
SLURMS_OWN = re.compile(r"(SLURMD?|SBATCH|SQUEUE|SCANCEL|SCONTROL|SRUN|SALLOC)_")
NEEDED = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")
SILENT = re.compile(r"timed out|Unable to contact|connect failure|Zero Bytes|try again", re.I)
NO_ROOM = re.compile(r"MaxSubmit|GrpSubmit|maximum job count", re.I)
NEVER_STARTS = re.compile(
    r"(?i)held|NeverSatisfied|BadConstraints|Invalid(Account|QOS)|NotAllowed"
    r"|Partition(TimeLimit|NodeLimit|Config)|Max\w*Per(Job|Node)|Reservation(Deleted|Invalid)"
    r"|MaxMemPerLimit|QOSMin|not (in group )?permitted"
)
WAITING = ("PENDING", "REQUEUED", "REQUEUE_FED", "SUSPENDED", "STOPPED")
HELD = ("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")
FOR_A_NODE = ("None", "Resources", "Priority")
QUEUE_FORMAT = "%i|%K|%T|%j|%r"


def call(*argv: str) -> str:
    """The command's output. The cause of a refusal is Slurm's own words and nothing else."""
    env = {k: v for k, v in os.environ.items() if k in NEEDED or not SLURMS_OWN.match(k)}
    later = "try again when Slurm answers; the jobs that it has are not affected"
    try:
        done = subprocess.run(
            argv,
            env={**env, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=LIMIT_S,
            check=False,
        )
    except FileNotFoundError as error:
        raise HeptareError(
            f"{argv[0]} is not in PATH", "run this on a login node, or try `make cluster`"
        ) from error
    except subprocess.TimeoutExpired as error:
        raise NoAnswerError(f"{argv[0]} gave no answer within {LIMIT_S} s", later) from error
    if done.returncode == 0:
        return done.stdout
    said = "; ".join(filter(None, done.stderr.splitlines()))[-500:] or f"{argv[0]} failed"
    if SILENT.search(said):
        raise NoAnswerError(said, later)
    if argv[0] == "squeue":
        raise NoAnswerError(said, "run this where `squeue` works, such as on a login node")
    if argv[0] == "scancel":
        raise RefusedError(said, "run this as the user who submitted the jobs")
    if NO_ROOM.search(said):
        raise NoRoomError(said, "try again when some jobs have ended")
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


def queued_jobs(output: str, prefix: str) -> dict[str, Queued]:
    """Read `squeue --array` in QUEUE_FORMAT. Our jobs' names are `prefix` and a group's number."""
    jobs: dict[str, Queued] = {}
    for line in output.splitlines():
        fields = [field.strip() for field in line.split("|", 4)]
        if len(fields) < 5 or not fields[3].startswith(prefix):
            continue
        identifier, index, state, name, reason = fields
        job = f"{name.removeprefix(prefix)}-{index}"
        if state in HELD or (state == "PENDING" and NEVER_STARTS.search(reason)):
            jobs.setdefault(job, Queued(identifier, "stuck", reason))
        elif state in WAITING:
            shown = "" if reason == "None" else reason
            jobs[job] = Queued(
                identifier, "waiting", shown, state == "PENDING" and reason in FOR_A_NODE
            )
        else:
            jobs[job] = Queued(identifier, "running")
    return jobs
