"""Fixtures for the runtimes beyond Apptainer, Docker and podman."""

import subprocess

import pytest

from support.services import find_runsc, need, need_root, output_of

# crun refuses a node that has both kinds of cgroup, so it is shown the first kind alone.
WITHOUT_CGROUP2 = 'umount /sys/fs/cgroup/unified 2>/dev/null; exec "$@"'


@pytest.fixture(scope="session")
def bubblewrap():
    return need("bwrap")


@pytest.fixture(scope="session")
def runc():
    return need("runc")


@pytest.fixture
def crun(site):
    need_root("hide a cgroup mount from crun")
    site.program = ["unshare", "--mount", "sh", "-c", WITHOUT_CGROUP2, "-", *site.program]
    return need("crun")


@pytest.fixture(scope="session")
def gvisor():
    return find_runsc() or pytest.skip("runsc is not installed, or is too old to have systrap")


@pytest.fixture(scope="session")
def nspawn():
    need_root("run systemd-nspawn")
    return need("systemd-nspawn")


@pytest.fixture(scope="session")
def lxc():
    need_root("run lxc-execute")
    return need("lxc-execute")


@pytest.fixture(scope="session")
def lxd(public_folder):
    """A daemon of the tests' own. It has no network, since it would look for updates."""
    need_root("start LXD")
    program, client, home = need("lxd"), need("lxc"), public_folder / "lxd"
    home.mkdir()
    with pytest.MonkeyPatch.context() as patch, (home / "log").open("w") as log:
        patch.setenv("LXD_DIR", str(home))
        patch.setenv("LXD_CONF", str(home / "client"))
        argv = ["unshare", "--net", "--mount", "--propagation=slave", program]
        with subprocess.Popen(argv, stdout=log, stderr=log):
            try:
                output_of(program, "waitready", "--timeout=60")
                output_of(client, "storage", "create", "default", "dir")
                disk = ["default", "root", "disk", "path=/", "pool=default"]
                output_of(client, "profile", "device", "add", *disk)
                yield client
            finally:
                output_of(program, "shutdown")


@pytest.fixture(scope="session")
def qemu(guest_image):
    return need("qemu-system-x86_64")
