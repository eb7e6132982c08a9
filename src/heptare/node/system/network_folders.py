"""Recognises folders that are not on the node's own disks."""

from __future__ import annotations

import re
from pathlib import Path

from heptare.node.system.files import file_system_of

# A container's own root may be one of FUSE's overlays. The rest of FUSE is EOS, Ceph and the like.
NETWORK = re.compile(
    r"nfs4?|lustre|gpfs|ceph|beegfs|panfs|wekafs|pvfs2|afs|cifs|smb3|fuse(?!.*overlay)(\..*)?"
)


def network_file_system(folder: Path) -> str | None:
    """The type of the file system that holds what is in this folder, if that is a network's."""
    kind = file_system_of(folder.resolve() / "file")
    return kind if kind and NETWORK.fullmatch(kind) else None
