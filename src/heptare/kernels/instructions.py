"""Says how to give a node a profile by hand, and how to undo that. Nothing is applied.

The text is made for the node that it is printed on. It never lowers one of that node's settings,
and its undo removes only what it adds. Comments in the sysctl file keep what the node had before,
since the running kernel no longer shows that when the next profile is printed.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from heptare.core.spec import Kernel, Setting
from heptare.kernels.text import wrapped
from heptare.node.system.files import read_text
from heptare.node.system.kernel_once import own_command_line
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.kernel_strength import covers, is_stronger, name_of, parameters

SYSCTL_FILE = "/etc/sysctl.d/90-heptare.conf"
GRUB_FILE = "/etc/default/grub.d/90-heptare.cfg"
ADDED, DISPLACED, BEFORE = "# added to the boot line:", "# in place of:", "# before:"


@dataclass(frozen=True)
class Change:
    """What a profile does to a node."""

    added: list[str]
    displaced: list[str]  # grubby removes the node's own value of a parameter that it adds.
    sysctls_before: dict[str, str]


def boot_line(profile: Kernel) -> str:
    return " ".join(s.label for s in profile.settings if s.wanted and s.kind == "boot")


def _sysctl_line(setting: Setting) -> str | None:
    """It turns off a switch that conflicts."""
    # With "-" in front, it is no error if the kernel lacks the setting.
    name = f"-{setting.name}" if setting.optional else setting.name
    if setting.wanted:
        return f"{name} = {setting.value}"
    return f"{name} = 0" if setting.conflict and setting.value == "1" else None


def sysctl_lines(profile: Kernel) -> list[str]:
    return [line for s in profile.settings if s.kind == "sysctl" and (line := _sysctl_line(s))]


def _comment(text: str) -> str:
    return wrapped(text, "# ", "#   ")


def _in_force(root: Path) -> Change | None:
    """The change that an earlier text has made."""
    if not (text := read_text(root / SYSCTL_FILE.lstrip("/"))):
        return None
    added, displaced, before = (
        re.findall(rf"(?m)^{mark} (.*)", text) for mark in (ADDED, DISPLACED, BEFORE)
    )
    sysctls = {name: value for name, _, value in (line.partition(" = ") for line in before)}
    return Change(" ".join(added).split(), " ".join(displaced).split(), sysctls)


def _undo(change: Change) -> Iterator[str]:
    if change.added:
        back = f" --args={shlex.quote(' '.join(change.displaced))}" if change.displaced else ""
        added = shlex.quote(" ".join(change.added))
        yield f"grubby --update-kernel=ALL --remove-args={added}{back}"
        yield f"rm {GRUB_FILE} && update-grub   # or this"
    yield f"rm {SYSCTL_FILE}"


def _own_parameters(root: Path, earlier: Change | None) -> dict[str, str]:
    own = parameters(own_command_line(root))
    if not earlier:
        return own
    kept = {name: word for name, word in own.items() if word not in earlier.added}
    return kept | parameters(" ".join(earlier.displaced))


def _own_sysctl(root: Path, earlier: Change | None, name: str) -> str:
    if earlier and name in earlier.sysctls_before:
        return earlier.sysctls_before[name]
    return " ".join(read_text(root / "proc/sys" / name.replace(".", "/")).split())


def instructions(profile: Kernel, root: Path, architecture: str = "") -> Iterator[str]:
    architecture = RunningKernel(root, architecture).architecture
    settings = [setting for setting in profile.settings if setting.is_for(architecture)]
    earlier = _in_force(root)
    own = _own_parameters(root, earlier)
    added, lines, before, kept = [], [], {}, []
    for setting in settings:
        if setting.kind == "boot" and setting.wanted:
            if covers(own, setting.label):
                kept.append(own[name_of(setting.name)])
            else:
                added.append(setting.label)
        elif setting.kind == "sysctl" and (line := _sysctl_line(setting)):
            had = _own_sysctl(root, earlier, setting.name)
            if is_stronger(setting.name, had, setting.value, or_more=setting.or_more):
                kept.append(f"{setting.name}={had}")
                continue
            lines.append(line)
            if had and had != setting.value:
                before[setting.name] = had
    change = Change(added, [own[name] for name in map(name_of, added) if name in own], before)

    yield _comment(f"{profile.name}: {profile.description} heptare has applied nothing.")
    yield _comment("This text is for this node, and for those that are set up like it.")
    for setting in settings:
        if setting.wanted and setting.breaks:
            yield _comment(f"WARNING: {setting.label} breaks {setting.breaks}.")
        if setting.forbidden:
            yield _comment(f"The node must not have {setting.label}.")
    if profile.release:
        yield _comment(f"Boot a kernel of the release {profile.release}.")
    if kept:
        yield _comment(f"The node keeps its own {', '.join(kept)}.")
    if earlier:
        yield "\n# First undo the profile that this node was given:"
        yield from _undo(earlier)
    if added or lines:
        yield from _apply(change, lines)
    elif earlier:
        yield "\n# Then reboot. This profile sets nothing."
    else:
        yield _comment(f"It sets nothing, and {SYSCTL_FILE} shows no profile to undo.")
    if built := [s.label if s.wanted else f"{s.name}=n" for s in settings if s.kind == "build"]:
        yield "\n".join(["\n# If you build the kernel:", *built])
    if added or lines:
        yield "\n# Reboot, and check it with `heptare kernel show`.\n\n# To undo it, with a reboot:"
        yield from _undo(change)


def _apply(change: Change, sysctls: list[str]) -> Iterator[str]:
    if boot := " ".join(change.added):
        yield f"\n# Boot parameters, with grubby (EL9):\ngrubby --update-kernel=ALL --args='{boot}'"
        yield f"\n# Or with GRUB (Debian): put this into {GRUB_FILE}, and run update-grub."
        yield f'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {boot}"'
    yield f"\n# Put this into {SYSCTL_FILE}, with the comments, which keep the way back:"
    if change.added:
        yield f"{ADDED} {boot}"
    if change.displaced:
        yield f"{DISPLACED} {' '.join(change.displaced)}"
    yield from (f"{BEFORE} {name} = {value}" for name, value in change.sysctls_before.items())
    yield from sysctls
