"""runc and crun give each container a kernel keyring, and an ordinary user may have only 200."""

from __future__ import annotations

import os

from heptare.core.spec import FULL
from heptare.node.context import Context
from heptare.node.runtimes.launcher import GIVEN, Symptom
from heptare.node.system.files import read_text

MAKERS = {"podman", "runc", "crun"}  # the runtimes that make one as the user who starts them
KEYRING_BYTES = 75  # Its name, which holds the container's ID, counts against a second quota.
SPARE = 10  # The kernel frees the keyring of a container that has ended a little later.


def are_too_few(context: Context) -> bool:
    """Whether the fullest load would run out of them. Arms that take turns all run at once."""
    campaign = context.campaign
    copies = max(
        context.capacity.usable_cpus if slots == FULL else int(slots) for slots in campaign.slots
    )
    arms = sum((arm.engine or arm.runtime) in MAKERS for arm in campaign.arms)
    return os.geteuid() != 0 and not have_room(arms * copies, *_used())


def have_room(containers: int, used_keys: int = 0, used_bytes: int = 0) -> bool:
    keys = int(read_text("/proc/sys/kernel/keys/maxkeys") or 0)
    size_bytes = int(read_text("/proc/sys/kernel/keys/maxbytes") or 0)
    if not keys:  # This kernel has no keyrings.
        return True
    return containers + SPARE <= min(keys - used_keys, (size_bytes - used_bytes) // KEYRING_BYTES)


def _used() -> tuple[int, int]:
    """A line reads "1001: 2 2/2 2/200 28/20000", and ends with the keys and the bytes."""
    for line in read_text("/proc/key-users").splitlines():
        user, *_, keys, size_bytes = line.split()
        if user == f"{os.geteuid()}:":
            return int(keys.partition("/")[0]), int(size_bytes.partition("/")[0])
    return 0, 0


def given_up(setting: str) -> Symptom:
    cause = "kernel.keys.maxkeys or maxbytes is too low for a keyring in each slot"
    return Symptom("", cause, (setting,), GIVEN, without="keyring")
