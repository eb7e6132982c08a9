"""Says what a node has of a profile, and how to give it the rest. Nothing is applied."""

import textwrap
from collections.abc import Iterator

from heptare.core.messages import count
from heptare.core.spec import Kernel, Setting
from heptare.node.system.kernel_match import best_profile, faults
from heptare.node.system.kernel_state import Finding, RunningKernel, is_fault

SYSCTL_FILE = "/etc/sysctl.d/90-heptare.conf"
GRUB_FILE = "/etc/default/grub.d/90-heptare.cfg"
WIDTH = 100


def _wrapped(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
        break_long_words=False,
    )


def overview(profiles: list[Kernel], system: RunningKernel) -> Iterator[str]:
    best = best_profile(profiles, system)
    yield f"Linux {system.release} is {best.name if best else 'none of these profiles'}.\n"
    width = 2 + max(len(profile.name) for profile in profiles)
    for profile in profiles:
        lacking = [text.partition(" (")[0] for text in faults(profile, system)]
        text = f"lacks {', '.join(lacking)}" if lacking else "met"
        yield _wrapped(text, profile.name.ljust(width), " " * width)
    settings = {s.label: s for profile in profiles for s in profile.settings if s.breaks}
    if active := [s for s in settings.values() if system.find(s).chosen]:
        yield ""
        yield from (
            _wrapped(f"{s.label} is active, and breaks {s.breaks}.", "", "  ") for s in active
        )
    yield "\nFor profile setting of one: heptare kernel show PROFILE"


def state_of(setting: Setting, finding: Finding) -> str:
    if finding.active is None:
        return "unknown"
    if not setting.wanted:
        return "CONFLICT" if finding.active else "off"
    if finding.active:
        return "active"
    return "MISSING" if is_fault(setting, finding) else "optional"


def details(profile: Kernel, system: RunningKernel) -> Iterator[str]:
    lacking = count(len(faults(profile, system)), "setting")
    outcome = f"lacks {lacking} of" if faults(profile, system) else "meets"
    yield (
        _wrapped(f"Linux {system.release} {outcome} {profile.name}. {profile.description}", "", "")
        + "\n"
    )
    for setting in profile.settings:
        finding, indent = system.find(setting), " " * 10
        yield _wrapped(
            f"{setting.label}: {finding.found}", state_of(setting, finding).ljust(10), indent
        )
        if setting.protects:
            protects = "its absence protects" if setting.forbidden else "protects"
            yield _wrapped(f"{protects} against {setting.protects}", indent, indent)
        if setting.breaks:
            yield _wrapped(f"breaks {setting.breaks}", indent, indent)


def boot_line(profile: Kernel) -> str:
    return " ".join(s.label for s in profile.settings if s.wanted and s.kind == "boot")


def sysctl_lines(profile: Kernel) -> list[str]:
    """Return the lines for sysctl.d. They also turn off a switch that conflicts."""
    lines = []
    for setting in profile.settings:
        if setting.kind != "sysctl":
            continue
        # With "-" in front, it is no error if the kernel lacks the setting.
        name = f"-{setting.name}" if setting.optional else setting.name
        if setting.wanted:
            lines.append(f"{name} = {setting.value}")
        elif setting.conflict and setting.value == "1":
            lines.append(f"{name} = 0")
    return lines


def instructions(profile: Kernel) -> Iterator[str]:
    boot, sysctls = boot_line(profile), sysctl_lines(profile)

    def comment(text: str) -> str:
        return _wrapped(text, "# ", "#   ")

    yield comment(f"{profile.name}: {profile.description} heptare has applied nothing.")
    yield from (
        comment(f"WARNING: {s.label} breaks {s.breaks}.")
        for s in profile.settings
        if s.wanted and s.breaks
    )
    if profile.release:
        yield comment(f"Boot a kernel of the release {profile.release}.")
    if not boot and not sysctls:
        yield comment(
            "It sets nothing. Undo any other profile, as that one's text says, and reboot."
        )
    for setting in profile.settings:
        if setting.forbidden:
            yield comment(f"The node must not have {setting.label}.")
    if boot:
        yield f"\n# Boot parameters, with grubby (EL9):\ngrubby --update-kernel=ALL --args='{boot}'"
        yield f"\n# Or with GRUB (Debian): put this into {GRUB_FILE}, and run update-grub."
        yield f'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {boot}"'
    if sysctls:
        yield "\n".join([f"\n# Put this into {SYSCTL_FILE}:", *sysctls])
    if built := [
        s.label if s.wanted else f"{s.name}=n" for s in profile.settings if s.kind == "build"
    ]:
        yield "\n".join(["\n# If you build the kernel:", *built])
    if boot or sysctls:
        yield "\n# Reboot, and check it with `heptare kernel show`.\n\n# To undo it, with a reboot:"
    if boot:
        yield f"grubby --update-kernel=ALL --remove-args='{boot}'   # less the node's own"
        yield f"rm {GRUB_FILE} && update-grub   # or this"
    if sysctls:
        yield f"rm {SYSCTL_FILE}"
