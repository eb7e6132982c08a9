"""A load that comes and goes: a process for each CPU, busy and idle for seconds at a time."""

import contextlib
import multiprocessing
import os
import random
import time
from collections.abc import Iterator

MEAN_SPELL_S = 2


def _come_and_go(seed: int, parent: int) -> None:
    spells = random.Random(seed)
    while os.getppid() == parent:
        until = time.monotonic() + spells.expovariate(1 / MEAN_SPELL_S)
        while time.monotonic() < until:
            pass
        time.sleep(spells.expovariate(1 / MEAN_SPELL_S))


@contextlib.contextmanager
def restless_load() -> Iterator[None]:
    processes = [
        multiprocessing.Process(target=_come_and_go, args=(cpu, os.getpid()), daemon=True)
        for cpu in os.sched_getaffinity(0)
    ]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()
