"""The Slurm plugin, where this node is set up to load it."""

from __future__ import annotations

import os
import pwd
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.messages import listed
from heptare.core.programs import call, program_env, run_captured, search_path
from heptare.node.doctor import slurm_bypasses
from heptare.node.doctor.check import FAILED, OK, WARNING, Check
from heptare.node.doctor.slurm_bypasses import config_lines, slurm_setting
from heptare.node.runtimes.real_jobs import PROGRAM
from heptare.node.system.files import read_text

NAME = "Slurm plugin"
CONFIGS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
DEFAULT_ARMS = "/etc/heptare/arms"
REBUILD = "build it again: make -C plugins/slurm install, or make -C plugins/slurm rpm"
NEARLY_FULL = 0.75
TRIAL_LIMIT_S = 60


def checks() -> Iterator[Check]:
    config = Path(os.environ.get("SLURM_CONF") or next(filter(os.path.exists, CONFIGS), CONFIGS[0]))
    stack = config.parent / (slurm_setting(config, "PlugStackConfig") or "plugstack.conf")
    earlier_plugins: list[str] = []
    for kind, plugin, *words in (line for line in config_lines(stack) if len(line) > 1):
        if os.path.basename(plugin) == "heptare.so":
            settings = {key: value for key, _, value in (word.partition("=") for word in words)}
            launcher = settings.get("launcher", str(Path(plugin).with_name(PROGRAM)))
            path = settings.get("arms", DEFAULT_ARMS)
            yield _release(Path(plugin))
            yield from (findings := list(_arms(launcher, path, settings)))
            if all(finding.status != FAILED for finding in findings):
                yield from _trials(launcher, path, settings.get("try-as", ""))
            if enforced := _enforced(read_text(path)):
                if kind != "required":
                    cause = "the plugin is optional, so jobs run bare if it does not load"
                    fix = "in plugstack.conf, begin its line with required"
                    yield Check(f"{slurm_bypasses.NAME}: loading", WARNING, cause, fix)
                yield from slurm_bypasses.checks(config, earlier_plugins, enforced)
        earlier_plugins.append(plugin)


def _enforced(arms_text: str) -> list[str]:
    return sorted(re.findall(r"(?m)^enforce (\S+)", arms_text))


def _trials(launcher: str, path: str, account: str) -> Iterator[Check]:
    """The plugin takes an arm that does not start for this account as the node's fault."""
    name = "plugin's trial"
    try:
        entry = pwd.getpwnam(account)
    except KeyError:
        entry = None
    if not entry or entry.pw_uid == 0:
        cause = "try-as= names no ordinary account, so a node with a broken arm goes on taking jobs"
        yield Check(name, WARNING, cause, "write the line that `heptare plugin render` prints")
        return
    if os.geteuid() != 0:
        return
    ids = {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
    failures = []
    for arm in re.findall(r"(?m)^arm (\S+)", read_text(path)):
        try:
            argv: list[str | Path] = [launcher, path, arm, "/proc/self/exe", "--version"]
            run_captured(argv, {"PATH": "/usr/bin:/bin"}, TRIAL_LIMIT_S, ids).check_returncode()
        except subprocess.CalledProcessError as error:
            first_line = error.stderr.strip().partition("\n")[0]
            failures.append(f"{arm}: {first_line}")
        except (subprocess.TimeoutExpired, OSError) as error:
            failures.append(f"{arm}: {error}")
    if failures:
        fix = "repair the runtime, and resume the node if the plugin has drained it"
        yield Check(name, FAILED, f"not every arm starts for {account}: {'; '.join(failures)}", fix)
    else:
        yield Check(name, OK, f"every arm starts for {account}")


def _release(plugin: Path) -> Check:
    """Slurm refuses a plugin of another release: if it is optional, with no word to the user."""
    if not (found := re.search(r"heptare is built for Slurm 0x([0-9a-f]+)", read_text(plugin))):
        return Check(NAME, FAILED, f"{plugin} is missing, or not heptare's", REBUILD)
    number = int(found[1], 16)
    built = f"{number >> 16}.{number >> 8 & 255:02d}"
    running = _running_release()
    if not running:
        fix = "run this where slurmd or srun is installed"
        return Check(NAME, WARNING, f"built for Slurm {built}; this node's release is unknown", fix)
    if running != built:
        text = f"built for Slurm {built}, and this node has {running}, which will not load it"
        return Check(NAME, FAILED, text, REBUILD)
    return Check(NAME, OK, f"built for Slurm {built}, which this node has")


def _running_release() -> str:
    for name in ("slurmd", "sinfo"):
        try:
            program = shutil.which(name, path=search_path()) or name
            found = re.search(r"\d+\.\d+", call([program, "-V"], program_env("SLURM_CONF"), ""))
        except ArmError:
            continue
        if found:
            return found[0]
    return ""


def _arms(program: str, path: str, settings: dict[str, str]) -> Iterator[Check]:
    if not os.path.exists(program):
        yield Check("plugin's arms", FAILED, f"there is no {program}", REBUILD)
        return
    try:
        names = call([program, path], {}, "")
    except ArmError as error:
        cause = error.cause.replace(f"{PROGRAM}: error: ", "")
        yield Check("plugin's arms", FAILED, cause, "as root, run `heptare plugin render`")
        return
    if os.stat(path).st_uid != 0:
        yield Check("plugin's arms", FAILED, f"{path} is not root's", f"chown root {path}")
        return
    needed = {Path(path): stat.S_IROTH, **dict.fromkeys(Path(path).parents, stat.S_IXOTH)}
    if closed := [place for place, bit in needed.items() if not place.stat().st_mode & bit]:
        text = f"{closed[0]} is closed to users, so no isolated job starts"
        yield Check("plugin's arms", FAILED, text, f"chmod a+rX {closed[0]}")
        return
    text = read_text(path)
    enforced = _enforced(text)
    if enforced == sorted(filter(None, settings.get("enforce", "").split(","))):
        yield Check("plugin's arms", OK, names)
    else:
        fix = f"write enforce={','.join(enforced)} there, or jobs run bare if the file is lost"
        differ = "plugstack.conf and the arms file enforce arms in different partitions"
        yield Check("plugin's arms", WARNING, differ, fix if enforced else "remove enforce= there")
    if unknown := unknown_partitions(re.findall(r"(?m)^(?:enforce|default) (\S+)", text)):
        yield unknown
    values = dict(re.findall(r"(?m)^(spool|spool-mb|scratch) (.*)", text))
    scratch = Path(values.get("scratch", ""))
    if not scratch.is_dir() or stat.S_IMODE(scratch.stat().st_mode) != 0o1777:
        cause = f"{scratch} is missing or lacks the mode 1777, which isolated jobs need"
        yield Check("plugin's scratch", FAILED, cause, f"install -d -m 1777 -o root {scratch}")
    yield from _spool(Path(values.get("spool", ""), "slurm"), float(values.get("spool-mb", 1)))


def unknown_partitions(names: list[str]) -> Check | None:
    """A rule for a mistyped partition holds for no job. If Slurm does not answer, say nothing."""
    try:
        argv = ["sinfo", "--all", "--noheader", "--format=%R"]
        known = call(argv, program_env("SLURM_CONF"), "", 10).split() if names else []
    except ArmError:
        return None
    if not (unknown := [name for name in names if name not in known]):
        return None
    text = f"Slurm has no partition {listed(unknown)}, so that rule isolates none of its jobs"
    return Check("plugin's partitions", WARNING, text, f"in the plan, name one of {listed(known)}")


def _spool(folder: Path, bound_mb: float) -> Iterator[Check]:
    if not folder.is_dir() or folder.stat().st_mode & 0o77:
        text = f"{folder} is missing or open to users, so no job is recorded"
        yield Check("spool", FAILED, text, f"install -d -m 700 -o root {folder}")
    elif os.access(folder, os.R_OK):
        used_mb = sum(path.lstat().st_size for path in folder.iterdir()) / 1e6
        text = f"{used_mb:.0f} of {bound_mb:.0f} MB are in use"
        if used_mb > NEARLY_FULL * bound_mb:
            yield Check(
                "spool", WARNING, text, f"move the files out of {folder}, or raise spool_mb"
            )
        else:
            yield Check("spool", OK, text)
