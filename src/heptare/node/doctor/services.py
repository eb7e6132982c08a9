"""CVMFS, and the schedulers that this node is set up for."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError
from heptare.core.programs import ProgramError, answer, call, program_env, search_path
from heptare.core.spec import Cvmfs
from heptare.node.doctor.check import ABSENT, FAILED, OK, WARNING, Check
from heptare.node.system import cvmfs, cvmfs_private
from heptare.node.system.files import mounts

PATIENCE_S = 5
NOT_CONFIGURED = r"(?i)configuration|config file"
DEFAULT_REPOSITORIES = ("alice.cern.ch", "alice-ocdb.cern.ch", "sft.cern.ch", "unpacked.cern.ch")
# Each scheduler's question, and the variable that names its configuration.
SCHEDULERS = {
    "Slurm": (["sinfo", "--noheader", "--summarize", "--format=%R"], "SLURM_CONF"),
    "HTCondor": (["condor_status", "-schedd", "-af", "Name"], "CONDOR_CONFIG"),
}


def checks(wanted: Cvmfs) -> Iterator[Check]:
    yield from _cvmfs(wanted)
    for name, (argv, variable) in SCHEDULERS.items():
        yield _scheduler(name, argv, variable)


def _cvmfs(wanted: Cvmfs) -> Iterator[Check]:
    """A plan's repositories must be there. Without any, the usual ones may be."""
    top = Path(wanted.mount_dir)
    if not wanted.repositories and not top.is_dir():
        fix = "only aliroot and images on CVMFS need it: see docs/cvmfs.md"
        yield Check("CVMFS", ABSENT, f"there is no {top}", fix)
        return
    mounted = [point.name for point in mounts() if point.parent == top]
    for name in wanted.repositories or dict.fromkeys([*DEFAULT_REPOSITORIES, *mounted]):
        try:
            os.close(cvmfs.hold(top / name))
        except HeptareError as error:
            yield Check(name, FAILED if wanted.repositories else ABSENT, error.cause, error.fix)
            continue
        if wanted.cache == "cold":
            try:
                cvmfs_private.try_mount(name)
            except HeptareError as error:
                yield Check("cold cache", FAILED, error.cause, error.fix)
        if (revision := cvmfs.attribute(top / name, "revision")) is None:
            text = "it has no revision, so it is not the CVMFS client's own mount"
            fix = "mount it with the client, or trials cannot tell warm from cold"
            yield Check(name, WARNING, text, fix)
        elif "(offline)" in answer("cvmfs_config", "stat", "-v", name, limit_s=PATIENCE_S):
            # `cvmfs_config probe` says OK even then.
            text = "mounted, but its server is offline: only cached files can be read"
            fix = "check CVMFS_HTTP_PROXY and the servers with `cvmfs_config chksetup`"
            yield Check(name, FAILED, text, fix)
        else:
            yield Check(name, OK, f"mounted, at revision {revision}")


def _scheduler(name: str, argv: list[str], variable: str) -> Check:
    if not shutil.which(argv[0], path=search_path()):
        return Check(
            name, ABSENT, f"{argv[0]} is not installed", "submit from one of its login nodes"
        )
    try:
        said = call(argv, program_env(variable), "", PATIENCE_S)
    except ArmError as error:
        unset = isinstance(error, ProgramError) and re.search(NOT_CONFIGURED, error.said)
        fix = f"make `{argv[0]}` work here, or set {variable}"
        return Check(name, ABSENT if unset else FAILED, error.cause, fix)
    return Check(name, OK, f"answers: {' '.join(said.split()[:8])}")
