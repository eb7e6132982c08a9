"""The fixture `guest`: one node that is also its own login node, controller and file server."""

import os
import sys

import pytest

from site_guest.disk import built_site
from site_guest.guest import booted
from support.services import need, need_root, output_of
from support.site import CHECKOUT

# Debian's testing release has the newest schedulers, but its Slurm is built without PMIx.
RELEASES = os.environ.get("HEPTARE_TEST_RELEASES", "forky trixie").split()


def install_heptare(guest, folder):
    build = ["wheel", "--no-deps", "--no-build-isolation", "-w", folder, CHECKOUT]
    output_of(sys.executable, "-m", "pip", *build)
    guest.copy_in(next(folder.glob("*.whl")), "/root")
    guest.run("/opt/heptare/bin/pip install --no-index --no-deps --force-reinstall heptare-*.whl")


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def guest(release, tmp_path_factory):
    need_root("build the site's disk")
    for program in ("mmdebstrap", "mke2fs", "qemu-system-x86_64", "ssh"):
        need(program)
    with booted(built_site(release)) as running:
        install_heptare(running, tmp_path_factory.mktemp("wheel"))
        running.await_schedulers()
        yield running
