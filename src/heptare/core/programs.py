"""Calls another program, outside any trial."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from heptare.core.errors import ArmError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
GO_STACK = r"(?m)^goroutine \d+ .*\]:$|^gs +0x0$"
SLOW_S = 3600  # to fetch or convert an image
# The kernel also gives this error for a namespace beyond its limit, which is no full disk.
NO_SPACE = r"(?im)^(?!.*(namespace|unshare|clone|keyring)).*(no space left on|disk quota exceeded)"
FREE_SPACE = "free some space, or name a larger folder as the plan's scratch"
NETWORK_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir")

Account = Mapping[str, Any]  # the keywords with which subprocess takes it; empty for our own


class ProgramError(ArmError):
    """Another program ran and failed. `said` is its complaint, in its own words."""

    def __init__(self, cause: str, fix: str, said: str = "") -> None:
        super().__init__(cause, fix)
        self.said = said


def search_path() -> str:
    return ":".join(filter(None, [os.environ.get("PATH"), SYSTEM_PATH]))


def program_env(*kept: str) -> dict[str, str]:
    """Keep only what a runtime needs, since the likes of APPTAINER_BIND change what is measured."""
    names = {"HOME", "USER", "LOGNAME", *kept}
    env = {name: value for name, value in os.environ.items() if name in names}
    return {**env, "PATH": search_path(), "LC_ALL": "C"}


def network_env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in NETWORK_VARIABLES}


def without_usage(output: str) -> str:
    """After a wrong option, a program lists all the right ones, and so names every topic."""
    return re.split(r"^(?:Options for|Usage:)", output, flags=re.M)[0].strip() or output


def complaint(output: str) -> str:
    """The line of a program's output that most likely says what went wrong."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", without_usage(output))
    if re.search(GO_STACK, plain):  # The reason comes first, and a log's tail may have lost it.
        reason = re.search(r"^(panic|fatal error|runtime/cgo): .*", plain, flags=re.M)
        return reason[0][:300] if reason else "a program written in Go crashed"
    lines = [" ".join(line.split()) for line in plain.splitlines()]
    lines = [line for line in lines if line and not re.search(r"--help|^INFO:|^collect2:", line)]
    errors = [
        line for line in lines if re.search(r"error|fatal|cannot|denied", line, re.IGNORECASE)
    ]
    return (errors or lines or [""])[-1][:300]


def run_captured(
    argv: Sequence[str | Path],
    env: Mapping[str, str] | None,
    limit_s: float,
    account: Account | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program with no input, whatever its status. Raises OSError or TimeoutExpired."""
    return subprocess.run(
        argv,
        env=env,
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=limit_s,
        check=False,
        **(account or {}),
    )


def call(
    argv: Sequence[str],
    env: Mapping[str, str],
    fix: str,
    limit_s: float = 60,
    *,
    with_errors: bool = False,
) -> str:
    """The program's standard output. If it fails, the arm that needed it cannot run."""
    name = os.path.basename(argv[0])
    try:
        done = run_captured(argv, env, limit_s)
    except subprocess.TimeoutExpired as error:
        raise ArmError(f"{name} did not answer within {limit_s:.0f} s", fix) from error
    except OSError as error:
        raise ArmError(f"cannot run {argv[0]}: {error.strerror}", fix) from error
    if done.returncode != 0:
        said = complaint(done.stderr or done.stdout) or f"exit status {done.returncode}"
        if re.search(NO_SPACE, said):
            fix = "free some space on that disk"
        raise ProgramError(f"{name}: {said}", fix, said)
    output = done.stdout + done.stderr if with_errors else done.stdout
    return output.strip()


def answer(*argv: str, limit_s: float = 60) -> str:
    """Return what the program prints, or an empty text if it fails."""
    try:
        return call(argv, program_env(), "", limit_s)
    except ArmError:
        return ""
