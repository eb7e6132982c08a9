"""systemd-nspawn, which needs root but no running systemd."""

from __future__ import annotations

from heptare.core.errors import ArmError
from heptare.core.programs import program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox
from heptare.node.runtimes.confinement import SYMPTOMS, inner_prefix
from heptare.node.runtimes.launcher import NAME, SLOT, Launcher, find_executable
from heptare.node.trial import isolation

LEAVE_ALONE = ["--register=no", "--keep-unit", "--settings=no", "--link-journal=no"]
LEAVE_ALONE += ["--resolv-conf=off", "--timezone=off"]


def _escaped(path: str) -> str:
    return path.replace("\\", "\\\\").replace(":", "\\:")


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.executable or "systemd-nspawn", "install systemd-container")
    sandbox.need_root("systemd-nspawn")
    if _escaped(scratch := str(context.scratch.path)) != scratch:
        raise ArmError(f"systemd-nspawn cannot bind {scratch}", "choose a scratch with no : or \\")
    root = sandbox.root_of(arm, context)
    argv = [
        *(program, "--quiet", "--pipe", *LEAVE_ALONE, f"--machine={NAME}"),
        f"--directory={sandbox.ROOT}",
        *(f"--bind-ro={_escaped(path)}:{_escaped(inside)}" for path, inside in root.binds),
        *(f"--bind={SLOT}", *arm.options, "--", *inner_prefix(arm, context)),
    ]
    return Launcher(
        arm,
        argv,
        {**program_env(), "SYSTEMD_NSPAWN_LOCK": "0"},
        isolation.SANDBOX,
        stdin=True,
        symptoms=SYMPTOMS,
        facts=sandbox.facts(arm, program),
        # Without /usr it does not take a tree for a system.
        lay_out=lambda start: (sandbox.make_root(root, start) / "usr").mkdir(exist_ok=True),
    )
