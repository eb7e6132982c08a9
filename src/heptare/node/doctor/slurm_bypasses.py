"""The ways into a node that pass by the Slurm plugin, where a partition enforces an arm."""

from __future__ import annotations

import glob
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import call, program_env
from heptare.node.doctor.check import OK, WARNING, Check
from heptare.node.system.files import read_text

NAME = "enforced arm"
ETC = Path("/etc")
AS_PRINTED = "as `heptare plugin render` prints"
MAX_INCLUDE_DEPTH = 8


def config_lines(path: Path, depth: int = 0) -> Iterator[list[str]]:
    """The words of each line of Slurm's or sshd's configuration, and of what it includes."""
    for words in (line.partition("#")[0].split() for line in read_text(path).splitlines()):
        if len(words) > 1 and words[0].lower() == "include" and depth < MAX_INCLUDE_DEPTH:
            for included in sorted(glob.glob(str(path.parent / words[1]))):
                yield from config_lines(Path(included), depth + 1)
        elif words:
            yield words


def slurm_setting(config: Path, name: str) -> str:
    text = "\n".join(" ".join(words) for words in config_lines(config))
    values = re.findall(rf"(?im)(?:^| ){name} ?= ?(\S+)", text)
    return str(values[-1]) if values else ""


def checks(config: Path, earlier_plugins: list[str], partitions: list[str]) -> Iterator[Check]:
    """`earlier_plugins` are those that plugstack.conf names before heptare's."""
    ways = list(_by_slurm(config, earlier_plugins))
    if _runs_jobs_of(partitions):
        ways += _on_node(config)
    for way, cause, fix in ways:
        yield Check(f"{NAME}: {way}", WARNING, cause, fix)
    if not ways:
        yield Check(NAME, OK, "this node's configuration shows no way round it")


def _by_slurm(config: Path, earlier_plugins: list[str]) -> Iterator[tuple[str, str, str]]:
    if any("pyxis" in os.path.basename(plugin) for plugin in earlier_plugins):
        cause = "pyxis starts a user's container before heptare can refuse the job"
        yield "pyxis", cause, "in plugstack.conf, put heptare's line before pyxis's"
    for script in ("TaskProlog", "TaskEpilog"):
        if slurm_setting(config, script):
            cause = f"{script} runs outside the arm, as the user and in the user's environment"
            yield script, cause, f"move its work to {script.removeprefix('Task')}, which root runs"
    lua = config.with_name("job_submit.lua")  # Only the controller needs to have it.
    if "lua" not in slurm_setting(config, "JobSubmitPlugins") or (
        lua.exists() and "SLURM_GET_USER_ENV" not in read_text(lua)
    ):
        cause = "sbatch --get-user-env and --export run a user's login scripts outside the arm"
        yield "login scripts", cause, f"set JobSubmitPlugins and job_submit.lua {AS_PRINTED}"


def _on_node(config: Path) -> Iterator[tuple[str, str, str]]:
    if (oci := config.with_name("oci.conf")).exists():
        cause = "a user who hides --container from the job's environment gets that, and not the arm"
        yield "--container", cause, f"remove {oci} from this node"
    if (ETC / "pam.d/sshd").exists():
        modules = set(_account_modules("sshd"))
        keys = {words[0].lower() for words in config_lines(ETC / "ssh/sshd_config")}
        fix = f"admit only admins, {AS_PRINTED}"
        if keys & {"allowusers", "allowgroups"}:
            return
        if adopting := sorted(modules & {"pam_slurm_adopt.so", "pam_slurm.so"}):
            yield "ssh", f"{adopting[0]} gives a job's user a shell outside the arm", fix
        elif not modules & {"pam_access.so", "pam_listfile.so"}:
            yield "ssh", "nothing keeps users from a shell on this node", fix


def _account_modules(service: str, depth: int = 0) -> Iterator[str]:
    """The PAM modules that decide who may log in."""
    text = read_text(ETC / "pam.d" / service) if depth < MAX_INCLUDE_DEPTH else ""
    for words in (line.partition("#")[0].split() for line in text.splitlines()):
        is_account = words[:1] in (["account"], ["-account"])
        if len(words) > 1 and words[0] == "@include":
            yield from _account_modules(words[1], depth + 1)
        elif is_account and len(words) > 2 and words[1] in ("include", "substack"):
            yield from _account_modules(words[2], depth + 1)
        elif is_account:
            yield from (os.path.basename(word) for word in words if word.endswith(".so"))


def _runs_jobs_of(partitions: list[str]) -> bool:
    """Login nodes have the plugin too, and must admit users. Without an answer, assume a worker."""
    argv = ["sinfo", "--all", "--noheader", "--Node", "--format=%R %n"]
    try:
        rows = [line.split() for line in call(argv, program_env("SLURM_CONF"), "", 10).splitlines()]
    except ArmError:
        return True
    hosts = {row[-1].partition(".")[0] for row in rows if row and row[0] in partitions}
    return bool(hosts & {"localhost", socket.gethostname().partition(".")[0]})
