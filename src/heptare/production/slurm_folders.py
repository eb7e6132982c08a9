"""Where Slurm keeps the files of all jobs on a worker, of which a job may see only its own."""

import os
import re
import shutil
from dataclasses import dataclass

from heptare.core.errors import ArmError
from heptare.core.messages import say
from heptare.core.programs import call, program_env, search_path

CONFIGS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")


@dataclass(frozen=True)
class SlurmFolders:
    """The defaults are where Slurm's own, EL's and Debian's builds have them."""

    spools: tuple[str, ...] = ("/var/spool/slurmd", "/var/spool/slurm/d", "/var/lib/slurm/slurmd")
    tmp: str = "/tmp"


def ask_slurm() -> SlurmFolders:
    scontrol = shutil.which("scontrol", path=search_path())
    if not scontrol or not (os.environ.get("SLURM_CONF") or any(map(os.path.exists, CONFIGS))):
        return SlurmFolders()
    try:
        shown = call([scontrol, "show", "config"], program_env("SLURM_CONF"), "", 20)
    except ArmError as error:
        shown, cause = "", error.cause
    else:
        cause = "scontrol shows none"
    found = dict(re.findall(r"(?m)^(SlurmdSpoolDir|TmpFS) *= *(/.*?) *$", shown))
    if "SlurmdSpoolDir" not in found:
        say(
            f"warning: Slurm's SlurmdSpoolDir is not known, so MPI may fail in an arm: {cause}\n"
            "  fix: render again once `scontrol show config` answers"
        )
        return SlurmFolders()
    spool, tmp = found["SlurmdSpoolDir"], found.get("TmpFS", SlurmFolders.tmp)
    return SlurmFolders((os.path.normpath(spool),), os.path.normpath(tmp))
