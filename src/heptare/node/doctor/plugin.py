"""The Slurm plugin, where this node is set up to load it."""

from __future__ import annotations

import glob
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.messages import listed
from heptare.core.programs import call, program_env, search_path
from heptare.node.doctor.check import FAILED, OK, WARNING, Check
from heptare.node.runtimes.real_jobs import PROGRAM
from heptare.node.system.files import read_text

NAME = "Slurm plugin"
CONFIGS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
DEFAULT_ARMS = "/etc/heptare/arms"
REBUILD = "build it again: make -C plugins/slurm install, or make -C plugins/slurm rpm"
NEARLY_FULL = 0.75


def checks() -> Iterator[Check]:
    config = os.environ.get("SLURM_CONF") or next(filter(os.path.exists, CONFIGS), CONFIGS[0])
    named = re.search(r"(?im)^\s*PlugStackConfig\s*=\s*(\S+)", read_text(config))
    for words in _lines(Path(config).parent / (named[1] if named else "plugstack.conf")):
        if len(words) > 1 and os.path.basename(words[1]) == "heptare.so":
            settings = {key: value for key, _, value in (w.partition("=") for w in words[2:])}
            yield _release(Path(words[1]))
            yield from _arms(Path(words[1]).with_name(PROGRAM), settings)


def _lines(path: Path, depth: int = 0) -> Iterator[list[str]]:
    for words in (line.partition("#")[0].split() for line in read_text(path).splitlines()):
        if words[:1] == ["include"] and len(words) > 1 and depth < 8:
            for included in sorted(glob.glob(str(path.parent / words[1]))):
                yield from _lines(Path(included), depth + 1)
        else:
            yield words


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


def _arms(launcher: Path, settings: dict[str, str]) -> Iterator[Check]:
    path = settings.get("arms", DEFAULT_ARMS)
    if not os.path.exists(program := settings.get("launcher", str(launcher))):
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
    enforced = sorted(re.findall(r"(?m)^enforce (\S+)", text))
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
