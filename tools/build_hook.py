"""Hatch hook: compiles the stopwatch, and puts the admin-facing folders into the wheel."""

import hashlib
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED = ("jobs", "containers", "plugins", "analysis", "site-config", "cvmfs")
FLAGS = "-std=c11 -D_GNU_SOURCE -O2 -static -s -Wall -Wextra -Wconversion -Werror"


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        machines = os.environ.get("HEPTARE_ARCHITECTURES", platform.machine()).split()
        sources = [*root.glob("src/stopwatch/*"), *root.glob("plugins/process/*")]
        for machine in machines:
            program = f"src/heptare/node/bin/stopwatch-{machine}"
            compile_stopwatch(sorted(sources), machine, root / program)
            build_data["artifacts"].append(f"/{program}")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + ".".join(f"linux_{machine}" for machine in machines)
        if version != "editable":  # which reads them from the checkout, where they cannot go stale
            for folder in SHIPPED:
                build_data["force_include"][str(root / folder)] = f"heptare/files/{folder}"


def compile_stopwatch(sources: list[Path], machine: str, program: Path) -> None:
    """Static against musl, so that it starts in any image. Zig needs no compiler on the host."""
    content = b"".join(path.read_bytes() for path in sources)
    digest = hashlib.sha256(FLAGS.encode() + content).hexdigest()
    stamp = program.with_name(f".{program.name}.sha256")
    if program.exists() and stamp.exists() and stamp.read_text() == digest:
        return  # Zig would build musl again, which takes most of a minute
    program.parent.mkdir(exist_ok=True)
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", f"{machine}-linux-musl"]
    files = [str(path) for path in sources if path.suffix == ".c"]
    subprocess.run([*zig, *FLAGS.split(), *files, "-o", str(program)], check=True)
    stamp.write_text(digest)
