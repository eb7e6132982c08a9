"""Builds the site's disk, with GRUB in its first sectors. Nothing is mounted for that."""

import hashlib
import shutil
import struct
from pathlib import Path

from heptare.node.system import store
from site_guest.guest import booted
from site_guest.packages import cache_of, installed_tree
from support.services import output_of

HERE = Path(__file__).parent
SECTOR_BYTES = 512
PARTITION_START_BYTES = 2**20
PARTITION_BYTES = 12 * 2**30
BOOT_CODE_BYTES = 446  # The table of partitions follows it.
BOOTABLE, LINUX = 0x80, 0x83


def _configure(tree, public_key):
    output_of("cp", "-r", "--no-preserve=all", f"{HERE}/files/.", tree, umask=0o022)
    shutil.copyfile(public_key, tree / "etc/ssh/authorized_keys")
    script = (HERE / "configure.sh").read_text()
    output_of("chroot", tree, "/bin/sh", "-c", script, env={"PATH": "/usr/sbin:/usr/bin"})


def _write_disk(tree, disk):
    grub = tree / "boot/grub/i386-pc"
    start, size = PARTITION_START_BYTES // SECTOR_BYTES, PARTITION_BYTES // SECTOR_BYTES
    partitions = struct.pack("<B3xB3xII", BOOTABLE, LINUX, start, size).ljust(64, b"\0")
    first_sector = (grub / "boot.img").read_bytes()[:BOOT_CODE_BYTES] + partitions + b"\x55\xaa"
    with disk.open("wb") as file:
        file.write(first_sector + (grub / "core.img").read_bytes())
        file.truncate(PARTITION_START_BYTES + PARTITION_BYTES)
    place = ["-E", f"offset={PARTITION_START_BYTES}", disk, f"{PARTITION_BYTES // 1024}k"]
    output_of("mke2fs", "-q", "-F", "-t", "ext4", "-L", "root", "-d", tree, *place)


def built_site(release):
    """Return the folder with the disk and its key. It is built again when a file here changes."""
    packages = installed_tree(release)

    def build(folder):
        tree = folder / "root"
        output_of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "site", "-f", folder / "key")
        output_of("cp", "-a", packages, tree)
        _configure(tree, folder / "key.pub")
        _write_disk(tree, folder / "disk")
        shutil.rmtree(tree)
        with booted(folder, keep_changes=True) as guest:
            guest.run((HERE / "first-boot.sh").read_text())
            guest.power_off()

    sources = sorted([Path(__file__), *HERE.glob("*.sh"), *HERE.glob("files/**/*")])
    contents = [path.read_bytes() for path in sources if path.is_file()]
    digest = hashlib.sha256(b"".join([bytes(packages), *contents])).hexdigest()[:8]
    return store.ensure(cache_of(release) / f"disk-{digest}", build)
