"""The lines that load the plugin into Slurm, and that close the other ways into a node."""

import json
from collections.abc import Iterator
from pathlib import Path

from heptare.node.doctor.plugin import DEFAULT_ARMS
from heptare.production.plan import Policy

# It wraps the site's own functions. A reservation may bring its own partition. The environment of
# a job that is queued already cannot be changed, so a user may not move it into such a partition.
JOB_SUBMIT_LUA = """\
local heptare_enforced = {%s}
local function heptare_enforces(names)
    for name in string.gmatch(names or "", "[^,]+") do
        if heptare_enforced[name] then return true end
    end
end
local site_submit, site_modify = slurm_job_submit, slurm_job_modify
function slurm_job_submit(job, partitions, uid)
    local status = site_submit and site_submit(job, partitions, uid) or slurm.SUCCESS
    local names = job.partition
    for name, partition in pairs(partitions) do
        if not names and partition.flag_default == 1 then names = name end
    end
    local enforced = heptare_enforces(names) or (job.reservation and not job.partition)
    if enforced and job.script and job.environment.SLURM_GET_USER_ENV then
        job.environment.SLURM_GET_USER_ENV = "0"
    end
    return status
end
function slurm_job_modify(change, job, partitions, uid)
    if uid ~= 0 and heptare_enforces(change.partition) and not heptare_enforces(job.partition) then
        slurm.log_user("That partition enforces an arm. Submit the job to it anew.")
        return slurm.ESLURM_ACCESS_DENIED or slurm.ERROR
    end
    return site_modify and site_modify(change, job, partitions, uid) or slurm.SUCCESS
end"""


def lines(policy: Policy, plugin: Path, arms: Path, try_as: str | None) -> Iterator[str]:
    """`try_as` is the account for which the arms are known to start."""
    words = ["required" if policy.enforced else "optional", str(plugin)]
    if arms != Path(DEFAULT_ARMS):
        words.append(f"arms={arms}")
    if policy.enforced:
        words.append(f"enforce={','.join(policy.enforced)}")
    if try_as:
        words.append(f"try-as={try_as}")
    yield "# In plugstack.conf, before pyxis if that is there:"
    yield " ".join(words)
    if policy.enforced:
        yield from _closing(list(policy.enforced))


def job_submit_lua(partitions: list[str]) -> str:
    """Keeps slurmd from running the user's login shell, as --get-user-env and --export have it."""
    names = (json.dumps(name, ensure_ascii=False) for name in partitions)
    return JOB_SUBMIT_LUA % ", ".join(f"[{name}] = true" for name in names)


def _closing(partitions: list[str]) -> Iterator[str]:
    yield ""
    yield "# In slurm.conf, beside any other such plugin, and with no TaskProlog or TaskEpilog:"
    yield "JobSubmitPlugins=lua"
    yield ""
    yield "# At the end of the controller's job_submit.lua, which lies beside slurm.conf:"
    yield job_submit_lua(partitions)
    yield ""
    yield f"# On the nodes of {', '.join(partitions)}, have no oci.conf, and admit no user by ssh."
    yield "# In their /etc/pam.d/sshd, first, and in place of pam_slurm_adopt:"
    yield "account required pam_access.so"
    yield "# In their /etc/security/access.conf, with your admins' group in place of wheel:"
    yield "-:ALL EXCEPT root (wheel):ALL EXCEPT LOCAL"
