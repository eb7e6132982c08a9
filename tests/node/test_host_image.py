"""What the image that is made of the node's own system has of the node."""

from pathlib import Path

from heptare.core.spec import HOST_IMAGE
from heptare.node.runtimes import tree
from heptare.node.system import images, pilot_apptainer


def test_it_has_the_empty_folder_that_a_packaged_apptainer_mounts_on(tmp_path, monkeypatch):
    session = tmp_path / "apptainer/mnt/session"
    session.mkdir(parents=True)
    monkeypatch.setattr(pilot_apptainer, "STATE_FOLDERS", (str(tmp_path / "apptainer"), "/none"))
    inside = session.relative_to("/")
    images.lay_out_host(tmp_path / "image")
    assert (tmp_path / "image" / inside).is_dir()
    folders = tree.root_from(HOST_IMAGE).folders  # The plugins' launcher makes them in this order.
    for at, folder in enumerate(folders):
        assert str(Path(folder).parent) in [".", *folders[:at]]
    assert str(inside) in folders
