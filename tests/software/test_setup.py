"""The real installer, against a mirror on loopback that serves small packages."""

import hashlib
import io
import json
import re
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from heptare.core.errors import HeptareError
from heptare.node.system import store
from heptare.software import conda
from support.privacy import holding

PLACEHOLDER = "/opt/" + "placeholder" * 20


def package(channel, name):
    text = f"installed in {PLACEHOLDER}\n".encode()
    entry = {"_path": f"share/{name}", "path_type": "hardlink", "file_mode": "text"}
    entry |= {"prefix_placeholder": PLACEHOLDER, "size_in_bytes": len(text)}
    index = {"name": name, "version": "1", "build": "0", "build_number": 0, "subdir": "linux-64"}
    files = {
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps({"paths": [entry], "paths_version": 1}).encode(),
        f"share/{name}": text,
    }
    path = channel / f"linux-64/{name}-1-0.tar.bz2"
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:bz2") as archive:
        for file, content in files.items():
            info = tarfile.TarInfo(file)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    content = path.read_bytes()
    return conda.Pin("linux-64", path.name, len(content), hashlib.sha256(content).hexdigest())


@pytest.fixture
def mirror(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "channel")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_failed_install_leaves_nothing_usable_and_can_be_repeated(tmp_path, mirror):
    pins = [package(tmp_path / "channel", name) for name in ("first", "second")]
    file, prefix = tmp_path / "channel/linux-64" / pins[1].file_name, tmp_path / "prefix"
    content = file.read_bytes()
    file.unlink()
    with pytest.raises(HeptareError, match="--mirror") as caught:
        conda.ensure("small", pins, prefix, mirror.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(caught.value)
    assert not list(prefix.glob("small*"))

    file.write_bytes(content)
    folder = conda.ensure("small", pins, prefix, mirror)
    assert (folder / "share/second").read_text() == f"installed in {folder}\n"
    assert {path.name for path in prefix.iterdir()} == {folder.name, ".lock"}


@pytest.mark.parametrize("served", ["over HTTP", "from a folder"])
def test_a_package_that_differs_from_its_pin_is_refused(tmp_path, mirror, served):
    source = mirror if served == "over HTTP" else str(tmp_path / "channel")
    pin = package(tmp_path / "channel", "first")
    other = conda.Pin(pin.subdir, pin.file_name, pin.size_bytes, "0" * 64)
    with pytest.raises(HeptareError):
        conda.ensure("small", [other], tmp_path / "prefix", source)
    assert conda.ensure("small", [pin], tmp_path / "prefix", source).is_dir()


@pytest.mark.parametrize("place", ["t/tk-0a1b2c3d4e", "get/0a1b2c3d4e", "0a1b2c3d4e"])
def test_a_mirrors_token_is_neither_printed_nor_stored(tmp_path, mirror, place):
    channel, address = tmp_path / "channel" / place, f"{mirror}/{place}"
    pin = package(channel, "first")
    absent = conda.Pin(pin.subdir, "absent-1-0.conda", 1, pin.sha256)
    with pytest.raises(HeptareError, match="absent-1-0") as caught:
        conda.ensure("absent", [absent], tmp_path / "other", address)
    assert mirror in str(caught.value)
    assert "0a1b2c3d4e" not in str(caught.value)
    folder = conda.ensure("small", [pin], tmp_path / "prefix", address)
    assert list(folder.glob("conda-meta/first*.json"))
    assert holding(folder, "0a1b2c3d4e") == []


def test_what_an_interruption_left_is_not_taken_for_installed(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.ensure(tmp_path / "part", interrupted)
    store.ensure(tmp_path / "part", lambda folder: (folder / "whole").touch())
    assert [path.name for path in (tmp_path / "part").iterdir()] == ["whole"]


def test_setup_uses_the_mirror_and_the_prefix(site, mirror):
    site.env["HEPTARE_MIRROR"] = mirror
    done = site.heptare("setup", "--prefix", "software", status=1)
    assert f"cannot install apptainer from {mirror}" in done.stderr
    assert (site.folder / "software").is_dir()


def test_python_is_not_shut_down_under_the_installers_threads(site, mirror):
    script = "import atexit, heptare.cli; atexit.register(print, 'shut down'); heptare.cli.main()"
    site.program = [sys.executable, "-c", script]
    assert "shut down" in site.heptare("init").stdout
    done = site.heptare("setup", "--prefix", "software", "--mirror", mirror, status=1)
    assert "shut down" not in done.stdout


@pytest.mark.parametrize("name", ["apptainer", "physics"])
def test_every_pin_is_exact_and_names_no_host(name):
    pins = conda.pins(name)
    assert pins
    for pin in pins:
        assert pin.subdir in ("linux-64", "noarch")
        assert re.fullmatch("[0-9a-f]{64}", pin.sha256)
