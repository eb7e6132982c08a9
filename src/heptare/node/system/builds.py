"""Makes one form of an arm's image in the cache, unless it is there."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError, from_os_error
from heptare.core.messages import duration, say
from heptare.core.programs import SLOW_S, call, program_env
from heptare.node.system import store
from heptare.node.system.removal import remove_folder

FREE_SPACE = "free some space there, or name a larger folder as the cache under [software]"


def ensure(target: Path, make: Callable[[Path], None]) -> Path:
    """`target` is alone in its folder, which appears whole or not at all."""

    def fill(partial: Path) -> None:
        say(f"Building {target}. That is done once.")
        began = time.monotonic()
        try:
            make(partial / target.name)
            # A page that is not yet on the disk cannot be evicted for a cold trial.
            call(["sync", "--file-system", str(partial)], program_env(), FREE_SPACE, SLOW_S)
        except BaseException:
            remove_folder(partial)
            raise
        say(f"  built in {duration(time.monotonic() - began)}")

    try:
        store.ensure(target.parent, fill)
    except (HeptareError, OSError) as caught:  # The other arms may still run.
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        raise ArmError(f"cannot build {target}: {error.cause}", error.fix) from caught
    return target
