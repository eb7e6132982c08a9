"""Drafts an SELinux module from recorded denials, with SELinux's own tools."""

import re
import shlex
import shutil
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.programs import call, program_env, search_path
from heptare.core.whole_files import write_whole

INSTALL = "install policycoreutils-python-utils and checkpolicy"


def draft_module(denials: Path, name: str, folder: Path, policy: Path | None) -> str:
    """Write NAME.te, check that it compiles, and return the commands that would load it."""
    if not re.search(rb"avc:\s+denied", denials.read_bytes()):
        raise InputError(
            f"{denials} holds no denial",
            "run the job with its type permissive, then: ausearch -m avc --raw > FILE",
        )
    for program in ("audit2allow", "checkmodule"):
        if not shutil.which(program, path=search_path()):
            raise InputError(f"{program} is not installed", INSTALL)
    of_policy = ["-p", str(policy.absolute())] if policy else []
    argv = ["audit2allow", "-N", "-i", str(denials.absolute()), "-m", name, *of_policy]
    text = call(
        argv, program_env(), "run it on the node as root, or pass its policy with --policy", 600
    )
    folder.mkdir(parents=True, exist_ok=True)
    source, module, package = (folder.absolute() / f"{name}.{end}" for end in ("te", "mod", "pp"))
    write_whole(source, f"{text}\n".encode())
    call(
        ["checkmodule", "-M", "-m", "-o", str(module), str(source)],
        program_env(),
        f"correct {source}",
    )
    return "\n".join(
        [
            f"# {source} allows all that was denied, to whomever. Read it. Then, as root:",
            shlex.join(["semodule_package", "-m", str(module), "-o", str(package)]),
            shlex.join(["semodule", "-i", str(package)]),
        ]
    )
