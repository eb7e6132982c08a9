import tempfile
from pathlib import Path

import pytest

from support.cvmfs_node import NAME, Node
from support.services import need, need_root


@pytest.fixture
def new_node(public_folder):
    """Makes a Node that has not mounted its repository yet."""
    program, made = need("cvmfs2"), []
    need("openssl")
    need_root("mount a repository for all users")

    def make(name=NAME):
        folder = Path(tempfile.mkdtemp(dir=public_folder))
        folder.chmod(0o755)
        made.append(Node(folder, program, name))
        return made[-1]

    yield make
    for node in made:
        node.stop()


@pytest.fixture
def node(new_node):
    made = new_node()
    made.start()
    return made
