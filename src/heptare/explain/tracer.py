"""Runs a workload under the node's strace, also in an image that has none."""

import contextlib
import os
import re
import shlex
import shutil
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.core.commands import command_in
from heptare.core.errors import HeptareError
from heptare.core.programs import answer, search_path
from heptare.core.spec import Arm, Workload
from heptare.explain.counting import STRACE
from heptare.node.runtimes import RUNTIMES

TRACE = "HEPTARE_TRACE"
LIBRARY = re.compile(r"(=> )?(/\S+) \(0x")  # In ldd's list, the loader alone has no arrow.


def strace_for(baseline: Arm, folder: Path) -> list[str]:
    """The words that start strace. A container gets a copy in `folder`, with its libraries."""
    if not (strace := shutil.which("strace", path=search_path())):
        raise HeptareError("counting a job's calls needs strace", "install the package strace")
    if RUNTIMES[baseline.runtime].is_native:
        return [strace]
    loader: list[str] = []
    for arrow, library in LIBRARY.findall(answer("ldd", strace)):
        copy = shutil.copy(library, str(folder))
        if not arrow:
            loader = [copy, "--library-path", str(folder)]
    return [*loader, shutil.copy(strace, str(folder))]


def traced(workload: Workload, baseline: Arm, strace: list[str], pipe: Path) -> Workload:
    """The warm-up is the traced run, so the workload runs twice and not four times."""
    tracing = f'{shlex.join([*strace, *STRACE])} -o "${TRACE}" --'
    script = f'[ -z "${TRACE}" ] || set -- {tracing} "$@"; exec "$@"'
    return replace(
        workload,
        command=["sh", "-c", script, "-", *command_in(baseline, workload)],
        binds=[*workload.binds, str(pipe.parent)],
        warmup_env={TRACE: str(pipe)},
        loop_over_warmup=1,
        timeout_s=None,
    )


@contextlib.contextmanager
def kept_in(trace: Path, pipe: Path) -> Iterator[None]:
    """Keep what the last writer of `pipe` has sent. A pipe works in a read-only bind."""
    os.mkfifo(pipe)
    finished = threading.Event()
    errors: list[OSError] = []

    def keep() -> None:
        while True:
            with pipe.open("rb") as source:
                if finished.is_set():
                    return
                try:
                    with trace.open("wb") as target:
                        shutil.copyfileobj(source, target)
                except OSError as error:
                    errors.append(error)

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        finished.set()
        while keeper.is_alive():
            os.close(os.open(pipe, os.O_RDWR))  # This ends its wait for a writer.
            keeper.join(0.1)
    if errors:
        raise errors[0]
