"""Compiles a built-in workload's library with the physics stack's own compiler."""

import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.core.programs import SYSTEM_PATH, complaint
from heptare.node.system import store
from heptare.software.workloads import BuiltIn

FLAGS = ["-O2", "-std=c++20", "-fPIC", "-Wall", "-Wextra", "-Werror"]


def folder_name(workload: BuiltIn, physics_name: str) -> str:
    digest = hashlib.sha256(repr((physics_name, FLAGS, workload.libraries)).encode())
    for source in sorted((workload.folder / "src").iterdir()):
        digest.update(source.read_bytes())
    return f"{workload.name}-{digest.hexdigest()[:8]}"


def ensure(workload: BuiltIn, physics: Path) -> Path:
    target = physics.with_name(folder_name(workload, physics.name))
    return store.ensure(target, lambda partial: _build(workload, physics, partial))


def _build(workload: BuiltIn, physics: Path, folder: Path) -> None:
    say(f"Compiling the {workload.name} workload")

    def compiler(*arguments: str) -> None:
        done = subprocess.run(
            [next((physics / "bin").glob("*-linux-gnu-g++")), *arguments],
            cwd=folder,
            env={"PATH": SYSTEM_PATH, "LC_ALL": "C", "TMPDIR": str(folder)},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            raise HeptareError(
                f"cannot compile {workload.folder}/src: {complaint(done.stderr)}",
                f"undo any change to those files, or delete {physics} and repeat the command",
            )

    includes = ["-isystem", f"{physics}/include", "-isystem", f"{physics}/include/Geant4"]
    sources = sorted((workload.folder / "src").glob("*.cxx"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda source: compiler("-c", *FLAGS, *includes, str(source)), sources))
    objects = [f"{source.stem}.o" for source in sources]
    # Conda's specs add the stack's own path, unquoted, which fails if it holds a space.
    # -B makes the compiler read this copy in their place.
    specs = next(physics.glob("lib/gcc/*/*/specs")).read_text()
    (folder / "specs").write_text(specs.replace(f"-rpath {physics}/lib", ""))
    compiler(
        "-B./",
        *("-shared", *objects, "-o", f"lib{workload.name}.so", f"-L{physics}/lib"),
        f"-Wl,-rpath,$ORIGIN/../{physics.name}/lib,--no-undefined,--allow-shlib-undefined",
        *(f"-l{library}" for library in workload.libraries),
    )
    for name in [*objects, "specs"]:
        (folder / name).unlink()
