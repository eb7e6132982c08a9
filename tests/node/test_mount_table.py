import os

from heptare.node.system.mount_table import locate, mount_table, parse_mounts

TABLE = parse_mounts(r"""
12 10 8:1 /srv/my\040stack /tmp/a/stack ro - ext4 /dev/sda1 rw
10 1 0:50 / / ro shared:7 - overlay overlay ro,lowerdir=/one:/two
11 10 8:1 /srv/my\040stack /soft ro - ext4 /dev/sda1 rw
13 10 0:51 / /tmp rw - tmpfs  rw
""")


def test_a_path_is_traced_through_a_bind_to_its_place_in_the_file_system():
    found = locate(TABLE, "/soft/lib")
    assert (found.mount.device, str(found.path)) == ("8:1", "/srv/my stack/lib")
    assert locate(TABLE, "/software").mount.kind == "overlay"


def test_a_mount_over_a_parent_folder_hides_a_deeper_one():
    assert locate(TABLE, "/tmp/a/stack").mount.kind == "tmpfs"


def test_it_finds_the_device_that_the_kernel_names():
    device = os.stat("/proc/version").st_dev
    found = locate(mount_table(), "/proc/version")
    assert found.mount.device == f"{os.major(device)}:{os.minor(device)}"
