"""Checks what an arm is to be confined with, and reads its profiles into the campaign."""

import json
import re
from pathlib import Path

from heptare.core.shipped import shipped
from heptare.core.spec import Confinement
from heptare.node.system.capabilities import CAPABILITIES
from heptare.node.system.seccomp_profile import SeccompProfileError, read_seccomp_profile
from heptare.plan.model import ArmTable
from heptare.plan.paths import beside
from heptare.plan.read import MAX_PLAN_BYTES, PlanFile
from heptare.plan.suggestion import nearest
from heptare.plan.text import decoded

APPARMOR_PROFILE_NAME = re.compile(r"^\s*profile\s+([\w.-]+)", re.MULTILINE)


def resolve_confinement(file: PlanFile, key: list[str], table: ArmTable) -> Confinement | None:
    if table.apparmor and table.selinux:
        raise file.error(
            [*key, "selinux"], "stands beside apparmor", "a kernel has one: remove the other"
        )
    made = Confinement(
        _seccomp(file, [*key, "seccomp"], table.seccomp) if table.seccomp else "",
        *(_apparmor(file, [*key, "apparmor"], table.apparmor) if table.apparmor else ("", "")),
        selinux=table.selinux or "",
        drop_capabilities=_capabilities(file, [*key, "drop_capabilities"], table.drop_capabilities),
        no_new_privileges=table.no_new_privileges,
    )
    return None if made == Confinement() else made


def _file(file: PlanFile, name: str, ending: str) -> Path:
    """A file beside the plan comes before a shipped one."""
    local, ours = beside(file, name), shipped("containers") / f"{name}{ending}"
    return ours if not local.is_file() and "/" not in name and ours.is_file() else local


def _text(file: PlanFile, key: list[str], path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_PLAN_BYTES:
        fix = 'name a file of at most 1 MB, or "pbpb"; give a runtime its keywords in options'
        raise file.error(key, f"there is no profile {path}", fix)
    return decoded(path.read_bytes(), "replace")


def _seccomp(file: PlanFile, key: list[str], name: str) -> str:
    path = _file(file, name, ".seccomp.json")
    text = _text(file, key, path)
    try:
        seccomp_profile = read_seccomp_profile(text)
    except SeccompProfileError as error:
        fix = "correct that; the format is the JSON that Docker and podman take"
        raise file.error(key, f"{path} is no seccomp profile: {error}", fix) from error
    allowed = {name for rule in seccomp_profile.rules if rule.action.passes for name in rule.names}
    if not seccomp_profile.default.passes and (
        lacking := sorted({"execve", "exit_group"} - allowed)
    ):
        raise file.error(key, f"{path} denies {lacking[0]}, so nothing can run", "allow it")
    return json.dumps(json.loads(text), separators=(",", ":"))


def _apparmor(file: PlanFile, key: list[str], name: str) -> tuple[str, str]:
    """The profile's name, and its text unless only the nodes have that."""
    path = _file(file, name, ".apparmor")
    if not path.is_file() and re.fullmatch(r"[\w-]+", name):
        return name, ""
    if not (found := APPARMOR_PROFILE_NAME.search(text := _text(file, key, path))):
        raise file.error(key, f"{path} names no profile", "begin it with: profile NAME {")
    return found[1], text


def _capabilities(file: PlanFile, key: list[str], given: bool | list[str]) -> list[str]:
    if isinstance(given, bool):
        return ["all"] if given else []
    names = [name.lower().removeprefix("cap_") for name in given]
    for name in set(names) - {"all", *CAPABILITIES}:
        raise file.error(
            key, f'unknown: "{name}"', nearest(name, CAPABILITIES, "see capabilities(7)")
        )
    return ["all"] if "all" in names else names
