"""Real kernel settings without a reboot: a user namespace has limits of its own."""

import pytest

from heptare.core.errors import HeptareError
from heptare.node.system import store
from heptare.software import guest_kernel
from support.services import need
from support.sets import needs_machine

TWO_KERNELS = "[kernels.stock]\n[kernels.nonet]\nsysctl = { user.max_net_namespaces = 0 }\n"


@needs_machine
def with_limit(name, then='exec "$@"'):
    """The words that start a program as the same user, where that limit is 0."""
    script = f"echo 0 > /proc/sys/user/{name} && {then}"
    drop = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    return ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", script, "-", *drop]


@pytest.fixture(scope="session")
def guest_image():
    for program in ("qemu-system-x86_64", "mksquashfs", "mke2fs", "debugfs"):
        need(program)
    try:
        return guest_kernel.provide("", store.chosen_prefix(None))
    except HeptareError as error:
        pytest.skip(error.cause)
