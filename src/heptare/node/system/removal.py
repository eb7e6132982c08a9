"""Removes a folder of ours, whatever a workload has left in it and whoever owns that."""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.messages import say
from heptare.core.programs import SLOW_S, answer, call, program_env
from heptare.node.system.files import mounts, read_text

FOLDER = "\0folder\0"  # a placeholder
# GNU's chmod and rm go to any depth. Unlike rmtree, rm removes an empty folder that it cannot open.
REMOVE = 'chmod -R u+rwX -- "$0"; rm -rf -- "$0"'
UNLOCK = 'chattr -R -f -i -a -- "$0"'


@dataclass(frozen=True)
class Remover:
    """A command that empties FOLDER with the rights that an arm's workload had."""

    argv: list[str]
    env: dict[str, str]


def remove_folder(folder: Path, removers: Sequence[Remover] = ()) -> None:
    """It never removes the files of a mount in it."""
    for point in sorted(_mounts_in(folder), reverse=True):
        subprocess.run(["umount", "--lazy", point], capture_output=True, check=False)
    if left := _mounts_in(folder):
        say(f"warning: {folder} is left, because {left[0]} is still mounted")
        return
    for _ in _attempts(folder, removers):
        if not os.path.lexists(folder):
            return
    say(f"warning: could not remove all of {folder}")


def _attempts(folder: Path, removers: Sequence[Remover]) -> Iterator[None]:
    """Try each way to remove the folder, the cheapest first, and yield after each."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    yield
    _run(["sh", "-c", REMOVE, str(folder)], program_env())
    yield
    if os.geteuid() == 0:
        _run(["sh", "-c", f"{UNLOCK}; {REMOVE}", str(folder)], program_env())
    else:
        _remove_as_owner_of_subordinate_ids(folder)
    yield
    for remover in removers:
        _run([word.replace(FOLDER, str(folder)) for word in remover.argv], remover.env)
        _run(["sh", "-c", REMOVE, str(folder)], program_env())
        yield


def _run(argv: list[str], env: dict[str, str]) -> None:
    """Whether it has worked shows in the folder."""
    with contextlib.suppress(ArmError):
        call(argv, env, "", SLOW_S)


def _remove_as_owner_of_subordinate_ids(folder: Path) -> None:
    """Rootless containers leave files of those IDs. Root of a namespace that has them may remove
    them. EL9's unshare cannot map them by itself."""
    maps = {
        "newuidmap": _id_map(os.geteuid(), "/etc/subuid"),
        "newgidmap": _id_map(os.getegid(), "/etc/subgid", "-g"),
    }
    # The shell gets its capabilities only from an exec that follows the mapping.
    waiting = 'echo; read -r go && exec sh -c "$0" "$1"'
    with (
        contextlib.suppress(OSError, ArmError),
        subprocess.Popen(
            ["unshare", "--user", "sh", "-c", waiting, REMOVE, folder],
            env=program_env(),
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as shell,
    ):
        assert shell.stdout
        if shell.stdout.readline():
            for program, numbers in maps.items():
                call([program, str(shell.pid), *numbers], program_env(), "")
            shell.communicate(b"\n")


def _id_map(our_id: int, path: str, *options: str) -> list[str]:
    """The arguments for newuidmap, by which we become root and all our ranges follow."""
    names = [str(os.geteuid())]
    with contextlib.suppress(KeyError):
        names.append(pwd.getpwuid(os.geteuid()).pw_name)
    entries = [line.split(":") for line in read_text(path).splitlines()]
    ranges = [entry[1:] for entry in entries if len(entry) == 3 and entry[0] in names]
    if not ranges:  # They may be in LDAP.
        lines = answer("getsubids", *options, names[-1]).splitlines()
        ranges = [line.split()[-2:] for line in lines]
    numbers, inside = ["0", str(our_id), "1"], 1
    for first, length in dict.fromkeys((r[0], r[-1]) for r in ranges if r and r[-1].isdecimal()):
        numbers += [str(inside), first, length]
        inside += int(length)
    return numbers


def _mounts_in(folder: Path) -> list[Path]:
    return [point for point in mounts() if str(point).startswith(f"{folder}/")]
