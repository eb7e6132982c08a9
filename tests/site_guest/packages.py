"""Installs a Debian release, with all that a grid site's node has, into a folder."""

import hashlib
import re
import sys
import tomllib

from heptare.node.system import store
from support.services import output_of
from support.site import CHECKOUT

PACKAGES = """
    systemd systemd-sysv udev dbus libpam-systemd dbus-user-session kmod iproute2 procps less
    linux-image-amd64 initramfs-tools grub-pc-bin grub2-common e2fsprogs openssh-server
    selinux-policy-default checkpolicy policycoreutils selinux-utils attr strace
    nfs-kernel-server nfs-common autofs fuse3 squashfuse
    slurmctld slurmd slurm-client slurmdbd libslurm-dev libpam-slurm-adopt munge mariadb-server
    libmariadb3/bookworm condor apptainer podman crun uidmap fuse-overlayfs
    gcc libc6-dev make dpkg-dev openmpi-bin libopenmpi40 python3 python3-venv
"""
# What the release lacks comes from unstable: Apptainer, and for the testing release autofs.
# MariaDB's client library comes from Debian 12, since slurmdbd cannot start with 11.8.9's.
ADD_RELEASES = r"""
    cd "$1/etc/apt"
    for other in sid bookworm; do
        awk -v name=$other 'NR == 1 { $(NF - 1) = name; print }' sources.list \
            >sources.list.d/$other.list
        printf 'Package: *\nPin: release n=%s\nPin-Priority: 100\n' $other >preferences.d/$other
    done
"""
UNWANTED = ("/usr/share/doc/*", "/usr/share/locale/*", "/usr/share/info/*")


def _dependencies():
    return tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]


def _install_debian(release, tree):
    output_of(
        "mmdebstrap",
        "--variant=apt",
        '--aptopt=Acquire::Check-Valid-Until "false"',
        *(f"--dpkgopt=path-exclude={pattern}" for pattern in UNWANTED),
        "--dpkgopt=force-unsafe-io",
        f"--setup-hook={ADD_RELEASES}",
        f"--include={','.join(PACKAGES.split())}",
        release,
        tree,
    )


def _install_python_libraries(tree):
    """This machine's pip fetches them, since it knows this machine's way to an index."""
    output_of("chroot", tree, "python3", "-m", "venv", "/opt/heptare")
    [libraries] = tree.glob("opt/heptare/lib/python3.*/site-packages")
    version = re.sub("^python", "", libraries.parent.name)
    wanted = ["--only-binary=:all:", f"--python-version={version}", f"--target={libraries}"]
    output_of(sys.executable, "-m", "pip", "install", "--no-compile", *wanted, *_dependencies())
    inside = f"/{libraries.relative_to(tree)}"
    output_of("chroot", tree, "python3", "-m", "compileall", "-qq", "-x", "/tests/", inside)


def cache_of(release):
    return store.chosen_prefix(None) / f"site-{release}"


def installed_tree(release):
    def install(folder):
        _install_debian(release, folder / "root")
        _install_python_libraries(folder / "root")

    digest = hashlib.sha256(repr([PACKAGES, _dependencies()]).encode()).hexdigest()[:8]
    return store.ensure(cache_of(release) / f"packages-{digest}", install) / "root"
