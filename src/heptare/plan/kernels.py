"""Checks a plan's kernels, and takes a profile apart where it asks for that."""

import itertools
import os
import re
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from heptare.core.errors import InputError
from heptare.core.messages import listed
from heptare.core.spec import Guest, Kernel, Setting
from heptare.plan.model import KernelTable
from heptare.plan.paths import beside
from heptare.plan.profiles import (
    BootLabel,
    SysctlLabel,
    bare_setting,
    overlaid,
    read_profile,
    shipped_names,
)
from heptare.plan.read import PlanFile
from heptare.plan.suggestion import closest, nearest

DEFAULT_BOOTS = 5


def resolve_kernels(file: PlanFile, scheduler: str | None) -> list[Kernel]:
    plan = file.plan
    if plan.guest and scheduler:
        raise file.error(
            ["guest"], "guests run on this machine alone", "use `heptare run`, or remove [guest]"
        )
    tables = plan.kernels or ({"stock": KernelTable()} if plan.guest else {})
    kernels = [_kernel(file, name, table) for name, table in tables.items()]
    for one, other in itertools.combinations(kernels, 2):
        if _demands(one) == _demands(other):
            fix = "give it another profile, boot parameter, sysctl or release"
            raise file.error(["kernels", other.name], f'is the same as "{one.name}"', fix)
    parts = [
        part
        for kernel in kernels
        for part in _parts(file, kernel, kernels[0], tables[kernel.name].apart)
        if _demands(part) not in map(_demands, kernels)
    ]
    return list({kernel.name: kernel for kernel in (*kernels, *parts)}.values())


def _demands(kernel: Kernel) -> object:
    return kernel.wanted_labels, kernel.release, kernel.image


def _kernel(file: PlanFile, name: str, table: KernelTable) -> Kernel:
    key = ["kernels", name]
    inline = [_inline(file, key, "boot", word) for words in table.boot for word in words.split()]
    inline += [_inline(file, key, "sysctl", f"{n}={value}") for n, value in table.sysctl.items()]
    named = name.lower() in shipped_names()
    if not (table.profile or named or inline or table.release or table.image):
        fix = nearest(
            name, shipped_names(), f"set its profile to one of {', '.join(shipped_names())}"
        )
        raise file.error(key, "has no profile, and its name is not one", fix)
    if not (table.profile or named or inline) and (like := closest(name, shipped_names())):
        fix = f'write profile = "{like}", or profile = "stock" if it has no settings to verify'
        raise file.error(key, f'has no profile, though its name is like "{like}"', fix)
    try:
        profile = read_profile(table.profile or (name if named else "stock"), file.path.parent)
    except InputError as error:
        raise file.error([*key, "profile"], error.cause, error.fix) from error
    if table.image and not file.plan.guest:
        raise file.error([*key, "image"], "is for a guest", "add [guest], or name the release")
    image = table.image or (file.plan.guest and file.plan.guest.image)
    return replace(
        profile,
        name=name,
        settings=overlaid(profile.settings, inline),
        description=f"{profile.name} with {listed(s.label for s in inline)}."
        if inline
        else profile.description,
        release=table.release or "",
        image=str(beside(file, image)) if image else "",
        **_routes(name if inline or table.release else profile.name, table),
    )


def feature_of(label: str) -> str:
    """Slurm's helpers plugin takes no hyphen."""
    return "kernel_" + re.sub(r"[^\w.]", "_", label, flags=re.ASCII)


def _routes(label: str, table: KernelTable) -> dict[str, str]:
    """The defaults are the names that the routing helpers give a node's profile."""
    plain = re.sub(r"[^\w.-]", "_", label, flags=re.ASCII)
    return {
        "label": plain,
        "feature": table.feature or feature_of(label),
        "requirements": table.requirements or f'TARGET.HeptareKernelProfile == "{plain}"',
    }


def _inline(file: PlanFile, key: list[str], kind: str, label: str) -> Setting:
    try:
        TypeAdapter(BootLabel if kind == "boot" else SysctlLabel).validate_python(label)
    except ValidationError as error:
        fix = 'write boot = ["pti=on"] or sysctl = { "kernel.kptr_restrict" = 2 }'
        raise file.error([*key, kind], f"cannot hold {label!r}", fix) from error
    return bare_setting(kind, label)


def _can_stand_alone(setting: Setting) -> bool:
    """An optional parameter does nothing on many nodes, so it gets a kernel only if it is named."""
    return setting.is_for(os.uname().machine) and not (setting.kind == "boot" and setting.optional)


def _parts(file: PlanFile, whole: Kernel, first: Kernel, apart: bool | list[str]) -> list[Kernel]:
    """The first kernel with one setting more, for each that can be had without a new build."""
    if not apart:
        return []
    key, had = ["kernels", whole.name, "apart"], first.wanted_labels
    added = {
        s.name: s for s in whole.settings if s.wanted and s.kind != "build" and s.label not in had
    }
    if not added:
        raise file.error(
            key, f'it has no setting beyond "{first.name}"', "set it on a later kernel"
        )
    if apart is True:
        names = [name for name, setting in added.items() if _can_stand_alone(setting)]
    else:
        names = [label.partition("=")[0] for label in apart]
    for name in set(names) - set(added):
        raise file.error(key, f'it adds no "{name}"', nearest(name, added))
    return [
        replace(
            first,
            name=added[name].label,
            settings=[
                *(setting for setting in first.settings if setting.name != name),
                replace(added[name], optional=False),  # It is all that the kernel is for.
            ],
            description=f"{first.name} with {added[name].label}.",
            part_of=whole.name,
            **_routes(added[name].label, KernelTable()),
        )
        for name in names
    ]


def resolve_guest(file: PlanFile) -> Guest | None:
    table = file.plan.guest
    if not table:
        return None
    return Guest(
        cpus=table.cpus, memory_mb=table.memory_mb, emulated=table.emulated, sharing=table.sharing
    )


def resolve_boots(file: PlanFile, rounds: int, kernels: list[Kernel], scheduler: str | None) -> int:
    """One kernel is compared with no other, so one boot will do."""
    boots = file.plan.boots
    if boots and (scheduler or not kernels):
        cause = "is for kernels that alternate on one machine"
        raise file.error(["boots"], cause, "remove it; on a scheduler, name several nodes")
    if boots and boots > rounds:
        raise file.error(
            ["boots"], f"is more than the {rounds} rounds to share out", "raise rounds"
        )
    return boots or (min(DEFAULT_BOOTS, rounds) if len(kernels) > 1 and not scheduler else 1)
