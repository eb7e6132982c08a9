"""Which of Slurm's nodes take jobs now."""

import re

from heptare.batch.slurm_commands import call

# These are states of `sinfo --format=%T`. A last * is a node that does not answer, and a last $ one
# under maintenance. A node that is powered down to save energy starts for a job.
CLOSED = re.compile(r"(down|drain|fail|future|inval|unknown|reboot).*|.*\*")
RESERVED = re.compile(r"(maint|reserved).*|.*\$")


def why_closed(clusters: list[str], *, has_reservation: bool) -> dict[str, str]:
    """For each node that Slurm shows, its state and the admin's reason; "" if it takes jobs."""
    output = call("sinfo", *clusters, "--noheader", "--all", "--Node", "--format=%N|%T|%E")
    nodes = {}
    for line in output.splitlines():
        if line.count("|") >= 2:  # With --clusters, a line names the cluster.
            name, state, reason = line.strip().split("|", 2)
            closed = CLOSED.fullmatch(state) or (RESERVED.fullmatch(state) and not has_reservation)
            said = state if reason in ("", "none") else f"{state}: {reason}"
            nodes[name] = said if closed else ""
    return nodes
