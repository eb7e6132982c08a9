"""bubblewrap: namespaces and binds, and nothing else."""

from __future__ import annotations

from heptare.core.programs import program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox
from heptare.node.runtimes.confinement import SYMPTOMS, inner_prefix
from heptare.node.runtimes.launcher import SLOT, Launcher, Symptom, find_executable
from heptare.node.trial import isolation


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.executable or "bwrap", "install bubblewrap")
    root = sandbox.root_of(arm, context)
    argv = [
        *(program, "--clearenv", "--die-with-parent", "--cap-drop", "ALL", "--as-pid-1"),
        *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--bind", sandbox.ROOT, "/"),
        *("--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys"),
        *(word for pair in root.binds for word in ("--ro-bind", *pair)),
        *("--bind", SLOT, SLOT, *arm.options, "--", *inner_prefix(arm, context)),
    ]
    return Launcher(
        arm,
        argv,
        program_env(),
        isolation.SANDBOX,
        stdin=True,
        symptoms=(Symptom("(?i)new namespace|uid map", sandbox.USER_NAMESPACES), *SYMPTOMS),
        facts=sandbox.facts(arm, program),
        lay_out=lambda start: sandbox.make_root(root, start),
    )
