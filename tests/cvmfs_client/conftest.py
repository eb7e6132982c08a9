import tempfile
from pathlib import Path

import pytest

from support.cvmfs_node import NAME, Node
from support.services import need, need_root, output_of


@pytest.fixture(scope="session")
def shared_folder(public_folder):
    """As under systemd, what is mounted in it reaches the mount namespaces of daemons."""
    need_root("mount a repository for all users")
    folder = public_folder / "shared"
    folder.mkdir()
    folder.chmod(0o755)
    output_of("mount", "--bind", "--make-shared", folder, folder)
    return folder


@pytest.fixture
def new_node(shared_folder):
    """Makes a Node that has not mounted its repository yet."""
    program, made = need("cvmfs2"), []
    need("openssl")

    def make(name=NAME):
        folder = Path(tempfile.mkdtemp(dir=shared_folder))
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
