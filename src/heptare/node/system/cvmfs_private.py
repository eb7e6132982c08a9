"""Mounts a repository with an empty cache of its own. The node's cache is never touched."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError
from heptare.core.programs import call, program_env, search_path
from heptare.node.system.files import read_text
from heptare.node.system.removal import remove_folder

FIX = 'a cold cache needs cvmfs2, cvmfs_config and the use of /dev/fuse; else set cache = "warm"'
# How to reach and trust the repository. Any other setting might lead to the node's own cache.
KEPT = re.compile(
    r"CVMFS_(SERVER_URL|(HTTP|FALLBACK)_PROXY|PAC_URLS|KEYS_DIR|PUBLIC_KEY|USE_GEOAPI|TIMEOUT\w*"
    r"|MAX_RETRIES|FOLLOW_REDIRECTS|CLAIM_OWNERSHIP|QUOTA_LIMIT|REPOSITORY_(TAG|DATE)|ROOT_HASH)"
)


def parse_showconfig(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(CVMFS_\w+)=(.*?)(?:\s+# from .*)?$", text))


def settings(repository: str) -> dict[str, str]:
    """`showconfig -s` exits 1 on a healthy node, so only its output counts."""
    for program in ("cvmfs2", "cvmfs_config"):
        if not shutil.which(program, path=search_path()):
            raise HeptareError(f"{program} is not installed", FIX)
    argv = ["cvmfs_config", "showconfig", "-s", repository]
    shown = ""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        shown = subprocess.run(
            argv, env=program_env(), capture_output=True, text=True, timeout=60, check=False
        ).stdout
    found = {
        key: value
        for key, value in parse_showconfig(shown).items()
        if KEPT.fullmatch(key) and value
    }
    if "CVMFS_SERVER_URL" not in found:
        raise HeptareError(f"cvmfs_config knows no server for {repository}", FIX)
    return found


@contextlib.contextmanager
def mounted(point: Path, given: dict[str, str]) -> Iterator[None]:
    cache, config = Path(f"{point}.cache"), Path(f"{point}.conf")
    for folder in (point, cache):
        folder.mkdir(parents=True, exist_ok=True)
    private = {"CVMFS_CACHE_BASE": cache, "CVMFS_RELOAD_SOCKETS": cache, "CVMFS_SHARED_CACHE": "no"}
    config.write_text(
        "".join(f"{k}={shlex.quote(str(v))}\n" for k, v in {**given, **private}.items())
    )
    # Without allow_other, Docker's daemon cannot enter it.
    others = os.geteuid() == 0 or re.search(
        r"(?m)^\s*user_allow_other", read_text("/etc/fuse.conf")
    )
    options = f"config={config},allow_other" if others else f"config={config}"
    try:
        call(["cvmfs2", "-o", options, point.name, str(point)], program_env(), FIX, 300)
    except ArmError as error:
        raise HeptareError(f"cannot mount {point.name} privately: {error.cause}", FIX) from error
    try:
        yield
    finally:
        for argv in (["fusermount3", "-uz"], ["fusermount", "-uz"], ["umount", "-l"]):
            with contextlib.suppress(ArmError):
                call([*argv, str(point)], program_env(), "")
                break
        remove_folder(cache)
