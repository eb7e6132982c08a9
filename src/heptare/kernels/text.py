"""Says what a node has of a profile."""

import textwrap
from collections.abc import Iterator

from heptare.core.messages import count
from heptare.core.spec import Kernel, Setting
from heptare.node.system.kernel_match import best_profile, faults
from heptare.node.system.kernel_state import Finding, RunningKernel, is_fault

WIDTH = 100


def wrapped(text: str, first: str, later: str) -> str:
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
        yield wrapped(text, profile.name.ljust(width), " " * width)
    settings = {s.label: s for profile in profiles for s in profile.settings if s.breaks}
    if active := [s for s in settings.values() if system.find(s).chosen]:
        yield ""
        yield from (
            wrapped(f"{s.label} is active, and breaks {s.breaks}.", "", "  ") for s in active
        )
    yield "\nFor each setting of one: heptare kernel show PROFILE"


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
        wrapped(f"Linux {system.release} {outcome} {profile.name}. {profile.description}", "", "")
        + "\n"
    )
    for setting in profile.settings:
        finding, indent = system.find(setting), " " * 10
        if finding.foreign:
            continue
        yield wrapped(
            f"{setting.label}: {finding.found}", state_of(setting, finding).ljust(10), indent
        )
        if setting.protects:
            protects = "its absence protects" if setting.forbidden else "protects"
            yield wrapped(f"{protects} against {setting.protects}", indent, indent)
        if setting.breaks:
            yield wrapped(f"breaks {setting.breaks}", indent, indent)
