"""runc and crun, started on a bundle as the OCI runtime specification defines it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from heptare.core.programs import SYSTEM_PATH, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import keyrings, sandbox, tree
from heptare.node.runtimes.confinement import SYMPTOMS, inner_prefix
from heptare.node.runtimes.launcher import (
    NAME,
    REMEDIES,
    SLOT,
    Launcher,
    Start,
    Symptom,
    find_executable,
)
from heptare.node.system.scratch import Sweep
from heptare.node.trial import isolation

KERNELS_MOUNTS = [
    ("/proc", "proc", []),
    ("/dev", "tmpfs", ["nosuid", "mode=755"]),
    ("/dev/pts", "devpts", ["nosuid", "noexec", "newinstance", "ptmxmode=0666"]),
    ("/dev/shm", "tmpfs", ["nosuid", "nodev", "mode=1777"]),
]
OWN_SYMPTOMS = (
    Symptom(r"hybrid mode", "boot with systemd.unified_cgroup_hierarchy=1, or use runc"),
    Symptom(sandbox.NO_USER_NAMESPACE, sandbox.USER_NAMESPACES),
)


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.executable or arm.runtime, f"install {arm.runtime}")
    launcher = on_bundle(arm, context, program, OWN_SYMPTOMS, maps_user=os.geteuid() != 0)
    if not keyrings.are_too_few(context):
        return launcher
    *command, name = launcher.argv
    option = "--no-new-keyring"
    return replace(launcher, argv=[*command, option, name], remedied=(keyrings.given_up(option),))


def on_bundle(
    arm: Arm,
    context: Context,
    program: str,
    symptoms: tuple[Symptom, ...],
    flags: Sequence[str] = (),
    *,
    maps_user: bool = False,
) -> Launcher:
    root, prefix = sandbox.root_of(arm, context), inner_prefix(arm, context)
    state = context.scratch.short_path() / f"state-{os.urandom(2).hex()}"
    state.mkdir(0o700)
    runtime, env = [program, f"--root={state}", *flags], program_env()
    context.scratch.remember(
        Sweep([*runtime, "list", "--quiet"], [*runtime, "delete", "--force"], env, singly=True)
    )

    def lay_out(start: Start) -> None:
        sandbox.make_root(root, start)
        config = _config(root, start, [*prefix, *start.program], maps_user=maps_user)
        (sandbox.own_folder(start) / "config.json").write_text(json.dumps(config))

    return Launcher(
        arm,
        [*runtime, REMEDIES, *arm.options, "run", f"--bundle={SLOT}.own", NAME],
        env,
        isolation.SANDBOX,
        stdin=True,
        symptoms=(*symptoms, *SYMPTOMS),
        facts=sandbox.facts(arm, program),
        lay_out=lay_out,
        takes_program=False,
    )


def _bind(source: str, target: str, *options: str) -> dict[str, Any]:
    return {"destination": target, "type": "bind", "source": source, "options": ["rbind", *options]}


def _config(root: tree.Root, start: Start, words: list[str], *, maps_user: bool) -> dict[str, Any]:
    """The container has the node's network, no capabilities and no seccomp filter."""
    mounts = [
        {"destination": point, "type": kind, "source": kind, "options": options}
        for point, kind, options in KERNELS_MOUNTS
    ]
    mounts += [_bind(*pair, "ro") for pair in [("/sys", "/sys"), *root.binds]]
    namespaces = [{"type": kind} for kind in ("mount", "pid", "ipc", "uts")]
    linux: dict[str, Any] = {"namespaces": namespaces}
    if maps_user:
        namespaces.append({"type": "user"})
        linux["uidMappings"] = [{"containerID": 0, "hostID": os.geteuid(), "size": 1}]
        linux["gidMappings"] = [{"containerID": 0, "hostID": os.getegid(), "size": 1}]
    sets = ("bounding", "effective", "permitted")
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {
            "args": words,
            "cwd": "/",
            "env": [f"PATH={SYSTEM_PATH}"],
            "user": {"uid": 0, "gid": 0},
            "capabilities": {name: [] for name in sets},
            "noNewPrivileges": True,
        },
        "mounts": [*mounts, _bind(str(start.slot), str(start.slot))],
        "linux": linux,
    }
