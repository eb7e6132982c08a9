"""Writes the routing helpers, which tell a scheduler the kernel profile of each node."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

from heptare.batch.zipapp import write_worker
from heptare.core.errors import InputError
from heptare.core.messages import listed, say
from heptare.core.shipped import shipped
from heptare.core.spec import Kernel
from heptare.core.whole_files import filling
from heptare.kernels.instructions import boot_line, sysctl_lines
from heptare.node.probe import PROFILES_FILE
from heptare.node.system.weakening import weakening
from heptare.plan.kernels import feature_of
from heptare.plan.profiles import shipped_profiles

DEFAULT_PROFILES = ("stock", "pti", "grid-hardened")


def write_routing_helpers(folder: Path, bootable: list[Kernel]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder", "name a new one")
    if re.search(r"[^\w./+-]", str(folder.absolute())):
        raise InputError(
            f"Slurm cannot name {folder.absolute()}", "use letters, digits and . / + - only"
        )
    bootable = list(
        {profile.label: replace(profile, name=profile.label) for profile in bootable}.values()
    )
    for profile in bootable:
        if weak := weakening(boot_line(profile).split()):
            cause = f"no job may reboot a node into {profile.name}: it has {listed(weak)}"
            raise InputError(cause, "boot that by hand")
        if not re.fullmatch(r"[\w.-]+", profile.name, re.ASCII):
            raise InputError(f'"{profile.name}" cannot name a feature', "rename its file")
        for setting in profile.settings:
            if setting.wanted and setting.breaks:
                say(f"warning: {profile.name}: {setting.label} breaks {setting.breaks}")
    with filling(folder):
        _write_files(folder, bootable)


def _write_files(folder: Path, bootable: list[Kernel]) -> None:
    (folder / "profiles").mkdir()
    names = {profile.name for profile in bootable}
    # If several profiles fit a node equally well, the first one wins.
    known = [*bootable, *(profile for profile in shipped_profiles() if profile.name not in names)]
    write_worker(
        folder / "probe.pyz",
        "probe",
        {PROFILES_FILE: json.dumps(list(map(asdict, known)))},
    )
    for profile in bootable:
        (folder / f"profiles/{feature_of(profile.name)}.boot").write_text(f"{boot_line(profile)}\n")
        (folder / f"profiles/{feature_of(profile.name)}.sysctl").write_text(
            "".join(f"{line}\n" for line in sysctl_lines(profile))
        )
    features = [feature_of(profile.name) for profile in bootable]
    for name in (
        "slurm/heptare-kernel-helper",
        "slurm/helpers.conf",
        "htcondor/heptare-advertise",
        "htcondor/heptare.config",
    ):
        text = shipped(f"plugins/{name}").read_text(encoding="utf-8")
        if line := re.search(r".*@FEATURE@.*\n", text):  # It is repeated for every feature.
            text = text.replace(line[0], "".join(line[0].replace("@FEATURE@", f) for f in features))
        (folder / Path(name).name).write_text(
            text.replace("@DIR@", str(folder.absolute())).replace("@FEATURES@", ",".join(features))
        )
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() or path.name.startswith("heptare-") else 0o644)
