"""Which of several kernels the running one is.

A hardened node meets the stock profile too. So it is not enough that a kernel's settings hold:
no other kernel may hold with a setting that somebody chose and that this one lacks.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable

from heptare.core.errors import ArmError, InputError
from heptare.core.messages import listed
from heptare.core.spec import Kernel, Setting
from heptare.node.system.kernel_state import RunningKernel, is_fault
from heptare.node.system.weakening import mitigations_lost


class WrongKernelError(InputError):
    exit_status = 1


class SameKernelError(InputError):
    """Two kernels of a plan are one."""


def faults(kernel: Kernel, system: RunningKernel) -> list[str]:
    found = []
    patterns = (kernel.release, f"{kernel.release}[.+-]*")
    if kernel.release and not any(
        fnmatch.fnmatchcase(system.release, pattern) for pattern in patterns
    ):
        found.append(f"release {kernel.release} (it is {system.release})")
    for setting in kernel.settings:
        if is_fault(setting, finding := system.find(setting)):
            needed = f"no {setting.label}" if setting.forbidden else setting.label
            found.append(f"{needed} ({finding.found})")
    # To forbid mitigations=off is to forbid its parts, but for those that the kernel asks for.
    forbidden = {setting.label for setting in kernel.settings if setting.forbidden}
    if "mitigations=off" in forbidden:
        found += [
            f"no {word} (it turns off a CPU mitigation)"
            for word in mitigations_lost(system.parameters.values())
            if word not in forbidden | kernel.wanted_labels
        ]
    return found


def _beyond(
    kernel: Kernel, other: Kernel, system: RunningKernel, usual: Collection[str] | None
) -> list[str]:
    """What was chosen for `kernel` and is no part of `other`."""
    shared = other.wanted_labels
    chosen = [
        setting.label
        for setting in kernel.settings
        if setting.wanted
        and setting.label not in shared
        and setting.label not in (usual or ())
        and system.find(setting).chosen
    ]
    if kernel.release and kernel.release != other.release:
        chosen.append(f"release {kernel.release}")
    return chosen


def check_running(
    kernel: Kernel, kernels: list[Kernel], system: RunningKernel, usual: Collection[str] | None
) -> None:
    """`usual` is what the plan's first kernel was found to have, if that has run."""
    how = "boot it as `heptare kernel render` says, or send its jobs to other nodes"
    if lacking := faults(kernel, system):
        raise WrongKernelError(
            f'this is not the kernel "{kernel.name}": it needs {listed(lacking, 4)}', how
        )
    for other in kernels:
        if other is kernel or other.image != kernel.image or faults(other, system):
            continue
        theirs = _beyond(other, kernel, system, usual)
        # Until the first kernel has been seen, one sysctl may well be the distribution's default.
        if other.part_of and (
            not theirs or (usual is None and other.settings[-1].kind == "sysctl")
        ):
            continue
        if theirs:
            raise WrongKernelError(
                f'this is not the kernel "{kernel.name}" but "{other.name}": it has '
                + listed(theirs, 4),
                f"{how}; if nothing was set for that, the two are the same, so remove one",
            )
        if not _beyond(kernel, other, system, usual) and (kernel.part_of or not other.part_of):
            had = listed(sorted(kernel.wanted_labels ^ other.wanted_labels), 4)
            raise SameKernelError(
                f'the kernels "{other.name}" and "{kernel.name}" are the same here: {had} '
                "makes no difference on this system",
                "remove one of them; `heptare kernel show` says what this kernel has by default",
            )


def best_profile(profiles: list[Kernel], system: RunningKernel) -> Kernel | None:
    """The met profile for which the most was chosen. Among equals, the simplest one wins."""

    def rank(profile: Kernel) -> tuple[int, int]:
        chosen = sum(setting.wanted and system.find(setting).chosen for setting in profile.settings)
        return chosen + bool(profile.release), -len(profile.settings)

    met = [profile for profile in profiles if not faults(profile, system)]
    return max(met, key=rank, default=None)


def states(kernels: list[Kernel], system: RunningKernel) -> dict[str, bool | None]:
    settings = [setting for kernel in kernels for setting in kernel.settings]
    return {setting.label: system.find(setting).active for setting in settings}


def with_blame(
    error: ArmError, hazards: Iterable[Setting], system: RunningKernel
) -> tuple[ArmError, list[str]]:
    """Name the active settings that are known to cause such a failure.

    A profile's `symptom` is the admin's own pattern for the message as it is shown.
    """
    active = [hazard for hazard in hazards if hazard.symptom and system.find(hazard).chosen]
    blamed = [hazard for hazard in active if re.search(hazard.symptom, error.cause)]
    if not blamed:
        return error, []
    known = "; ".join(f"{hazard.label} breaks {hazard.breaks}" for hazard in blamed)
    return ArmError(f"{known} ({error.cause})", "leave that setting out"), [s.label for s in blamed]
