"""A stand-in for CVMFS: folders with its attributes, and programs that replay the real client."""

import os
import re

from support.tables import saved, shared

# As cvmfs2 does, it mounts with a counter of 1.
CVMFS2 = """#!/bin/sh
[ "$2" != parse ] || exec cat {folder}/bin/answer
cat "$(echo "$2" | sed 's/config=//; s/,allow_other//')" >> {folder}/private.conf
find "$4" -mindepth 1 -delete && cp -r {top}/$3/. "$4" && echo private > "$4/which"
setfattr -n user.revision -v 1 "$4" && setfattr -n user.ndownload -v 1 "$4"
"""


def recorded(name):
    """What the real client printed, and its exit status."""
    text = shared(f"cvmfs-samples/{name}.txt").read_text()
    status, stdout = re.search(
        r"--- exit (\d+)\n--- stdout\n(.*)--- stderr", text, re.DOTALL
    ).groups()
    return stdout, int(status)


def set_attributes(mount, sample):
    for name, value in re.findall(r"(\w+)=(.*)", recorded(sample)[0]):
        os.setxattr(mount, f"user.{name}", value.encode())


def repository(site, name="test.example.org"):
    mount = saved(site.folder, "node\n", f"cvmfs/{name}/which").parent
    set_attributes(mount, "xattr-cold")
    return mount


def client(site, sample):
    """`cvmfs_config` answers with that sample, and so does `cvmfs2 -o parse`."""
    stdout, status = recorded(sample)
    answer = site.write("bin/answer", stdout)
    site.write("bin/cvmfs_config", f"#!/bin/sh\ncat {answer}\nexit {status}\n", 0o755)
    site.write("bin/cvmfs2", CVMFS2.format(folder=site.folder, top=site.folder / "cvmfs"), 0o755)
    site.env["PATH"] = f"{answer.parent}:{site.env['PATH']}"


def table(*lines):
    return "\n".join(["[cvmfs]", 'mount_dir = "cvmfs"', *lines, ""])
