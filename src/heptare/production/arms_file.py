"""The text of the arms file, which plugins/policy/arms.c reads."""

import os
from collections.abc import Iterator

from heptare.core.programs import SYSTEM_PATH
from heptare.core.spec import Confinement
from heptare.node.runtimes import mitigating
from heptare.node.runtimes.launcher import SLOT
from heptare.node.runtimes.real_jobs import (
    BINDS,
    BOUND,
    BOUND_IN_CSV,
    INSTALLED,
    SOURCE_IN_CSV,
    RealJobLauncher,
)
from heptare.production.plan import Policy
from heptare.production.slurm_folders import SlurmFolders

HEADER = "# Written by `heptare plugin render`. Change the plan, and not this file."
# Each job has folders of its own in place of these, unless the site binds the node's.
OWN_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
DEFAULT_BINDS = ("/cvmfs",)
# What srun, the name services and Kerberos need. A node passes over those that it lacks.
DEFAULT_READ_ONLY_BINDS = (
    *("/run/munge", "/run/slurm", "/run/nscd", "/run/systemd/resolve"),
    *("/var/lib/sss/pipes", "/var/lib/sss/mc", "/run/.heim_org.h5l.kcm-socket"),
)
ESCAPES = {
    "%": "%%",
    "\n": "%n",
    SLOT: "%s",
    INSTALLED: "%l",
    BOUND: "%p",
    BOUND_IN_CSV: "%q",
    SOURCE_IN_CSV: "%f",
}

Line = tuple[str, object]


def arms_text(policy: Policy, launchers: list[RealJobLauncher], slurm: SlurmFolders) -> str:
    sections = [_site(policy, slurm), *(_arm(launcher, policy) for launcher in launchers)]
    texts = (
        "\n".join(f"{key} {value}" if value else key for key, value in lines) for lines in sections
    )
    return f"{HEADER}\n" + "\n\n".join([*texts, "end\n"])


def _site(policy: Policy, slurm: SlurmFolders) -> Iterator[Line]:
    table = policy.table
    yield "heptare-arms", 1
    yield from (("enforce", f"{name} {arm}") for name, arm in policy.enforced.items())
    yield from (("default", f"{name} {arm}") for name, arm in policy.defaults.items())
    if policy.survey and table.survey:
        yield "survey", policy.survey
        yield from (("survey-account", name) for name in table.survey.accounts)
    yield "spool", os.path.normpath(table.spool)
    yield "spool-mb", table.spool_mb
    yield "scratch", os.path.normpath(table.scratch)
    binds = {
        os.path.normpath(path): key
        for key, paths in (
            ("bind", DEFAULT_BINDS if table.usual_binds else ()),
            ("bind-read-only", DEFAULT_READ_ONLY_BINDS if table.usual_binds else ()),
            ("bind", table.binds),
            ("bind-read-only", table.read_only_binds),
        )
        for path in paths
    }
    yield from ((key, path) for path, key in binds.items())
    yield from (("own", path) for path in OWN_FOLDERS)
    yield from (("slurm-spool", path) for path in slurm.spools)
    yield "slurm-tmp", slurm.tmp
    if table.usual_binds:
        yield "bind-job-folders", ""


def _escaped(word: str) -> str:
    for text, code in ESCAPES.items():
        word = word.replace(text, code)
    return word


def _arm(launcher: RealJobLauncher, policy: Policy) -> Iterator[Line]:
    arm = launcher.arm
    yield "arm", arm.name
    if policy.survey and arm.name in policy.survey.shares:
        yield "share", policy.survey.shares[arm.name]
    yield from (("expect", kind) for kind in launcher.expected)
    yield from (("see", sight) for sight in _sights(arm.confinement or Confinement()))
    yield from (("see", f"{mitigating.SIGHT} {name}") for name in arm.mitigations)
    runtimes_env = launcher.env or {"PATH": SYSTEM_PATH}
    for key, env in (("runtime-env", runtimes_env), ("job-env", arm.env)):
        yield from ((key, _escaped(f"{name}={value}")) for name, value in env.items())
    yield from (("root-folder", name) for name in launcher.root.folders)
    yield from (("root-link", f"{name}\t{to}") for name, to in launcher.root.links.items())
    keys = ("bind-word", "bind-read-only-word")
    for key, words in zip(keys, launcher.bind_words, strict=False):
        yield from ((key, _escaped(word)) for word in words)
    for word in [*launcher.command(SLOT), *mitigating.words_for_real_jobs(arm)]:
        yield ("binds", "") if word == BINDS else ("word", _escaped(word))


def _sights(confinement: Confinement) -> list[str]:
    wanted = {
        "seccomp 2": confinement.seccomp,
        f"lsm {confinement.apparmor} (enforce)": confinement.apparmor,
        f"lsm :{confinement.selinux}:": confinement.selinux,
        "no_new_privs 1": confinement.no_new_privileges,
    }
    return [sight for sight, asked in wanted.items() if asked]
