"""A node whose CVMFS is the real client, with a repository of the tests' own."""

import os
import shlex

from support.cvmfs_repository import Publisher, Server, site_settings
from support.images import small_root
from support.services import output_of
from support.tables import saved

NAME = "test.example.org"
IMAGE = "images/small:latest"
# Unless it is given a file, the client reads /etc/cvmfs, which may name real servers.
CVMFS2 = """#!/bin/sh
case "$*" in *config=*) exec {program} "$@" ;; esac
exec {program} -o config={config} "$@"
"""


def fill(tree, mount):
    """The repository's files. As in real ones, the image is an absolute link with a colon."""
    saved(tree, "payload\n", "data/file")
    saved(tree, "far away\n", "data/large.external")
    saved(tree, "our site\n", "SITECONF/T2_Test/name")
    (tree / "SITECONF/local").symlink_to("$(CMS_LOCAL_SITE)")
    image = small_root(tree / ".flat/small", "sh", "cat", "grep")
    saved(image, "the image's own\n", "cvmfs/own.example.org/file")
    (tree / IMAGE).parent.mkdir()
    (tree / IMAGE).symlink_to(f"{mount}/.flat/small")
    return tree


class Node:
    def __init__(self, folder, program, name=NAME):
        self.folder, self.name = folder, name
        self.mount = folder / "cvmfs" / name
        self.cache = folder / "cache"
        self.mount.mkdir(parents=True)
        self.cache.mkdir()
        self.tree = fill(folder / "tree", self.mount)
        self.publisher = Publisher(name, folder / "web", folder / "keys")
        self.servers = [Server(folder / "web") for _ in range(2)]
        self.proxies = [Server(folder / "web") for _ in range(2)]
        urls = [[server.url for server in group] for group in (self.servers, self.proxies)]
        places = ("CACHE_BASE", "WORKSPACE", "RELOAD_SOCKETS")
        own = "".join(f"CVMFS_{key}={self.cache}\n" for key in places)
        own += f"CVMFS_USYSLOG={self.cache}/log\nCVMFS_MOUNT_DIR={self.mount.parent}\n"
        self.config = saved(folder, site_settings(*urls, folder / "keys") + own, "default.local")
        script = CVMFS2.format(program=shlex.quote(program), config=self.config)
        self.cvmfs2 = saved(folder, script, "bin/cvmfs2")
        self.cvmfs2.chmod(0o755)

    def start(self):
        self.publisher.publish(self.tree)
        output_of(self.cvmfs2, "-o", "allow_other", self.name, self.mount)

    def stop(self):
        for server in (*self.servers, *self.proxies):
            server.stop()
        if os.path.ismount(self.mount):
            output_of("umount", "--lazy", self.mount)
        self.mount.rmdir()  # This ends the mount in the namespaces of daemons too.

    def attribute(self, name):
        return os.getxattr(self.mount, f"user.{name}").decode()

    def table(self, site, cache):
        """The plan's [cvmfs]. The site gets this node's client."""
        site.env["PATH"] = f"{self.cvmfs2.parent}:{site.env['PATH']}"
        keys = f'mount_dir = "{self.mount.parent}"\nrepositories = ["{self.name}"]'
        return f'[cvmfs]\n{keys}\ncache = "{cache}"\n'
