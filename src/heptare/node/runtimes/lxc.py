"""LXC's application containers, through lxc-execute."""

from __future__ import annotations

import os
import re

from heptare.core.programs import search_path
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox, tree
from heptare.node.runtimes.confinement import SYMPTOMS, inner_prefix
from heptare.node.runtimes.launcher import NAME, SLOT, Launcher, Start, find_executable
from heptare.node.trial import isolation

# The node's network, no capabilities, and a /dev of LXC's own.
SETTINGS = """lxc.net.0.type = none
lxc.cap.keep = none
lxc.autodev = 1
lxc.mount.auto = proc:mixed sys:ro
lxc.mount.entry = shm dev/shm tmpfs nosuid,nodev,mode=1777,create=dir 0 0
lxc.init.cwd = /
"""


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.executable or "lxc-execute", "install lxc")
    sandbox.need_root("LXC, as heptare starts it,")
    root = sandbox.root_of(arm, context)
    argv = [program, f"--name={NAME}", f"--lxcpath={context.scratch.short_path()}"]
    argv += [f"--rcfile={SLOT}.own/config", *arm.options, "--", *inner_prefix(arm, context)]
    return Launcher(
        arm,
        argv,
        {"PATH": search_path()},  # LXC hands its whole environment on to the container.
        isolation.SANDBOX,
        stdin=True,
        symptoms=SYMPTOMS,
        facts=sandbox.facts(arm, program, "lxc {}"),
        lay_out=lambda start: _lay_out(root, start),
    )


def _entry(source: str, target: str, *options: str) -> str:
    """A line of an fstab."""
    paths = (re.sub(r"[\s\\]", lambda c: f"\\{ord(c[0]):03o}", p) for p in (source, target[1:]))
    return f"lxc.mount.entry = {' '.join(paths)} none {','.join(['rbind', *options])} 0 0\n"


def _lay_out(root: tree.Root, start: Start) -> None:
    text = f"{SETTINGS}lxc.rootfs.path = dir:{sandbox.make_root(root, start)}\n"
    text += "".join(_entry(*pair, "ro") for pair in root.binds)
    text += _entry(str(start.slot), str(start.slot))
    (sandbox.own_folder(start) / "config").write_bytes(os.fsencode(text))
