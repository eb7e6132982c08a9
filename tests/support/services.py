"""Fixtures that start or install the real things."""

import importlib.metadata
import importlib.util
import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from heptare.core.programs import search_path
from heptare.node.system import store
from heptare.node.system.capacity import measure_capacity
from heptare.node.system.removal import remove_folder
from heptare.software import parts
from support.sets import needs_machine
from support.site import CHECKOUT, Site, as_user, wait_until

IN_MEMORY_BYTES = 8 * 10**9  # the pack, and one unpacked copy
USED_MODULES = [
    f"heptare.{name}"
    for name in ("campaign.run", "cli.results", "inputs.reading", "plan.read", "report.terminal")
]


@needs_machine
def need(program):
    return shutil.which(program, path=search_path()) or pytest.skip(f"{program} is not installed")


@needs_machine
def need_root(why):
    if os.geteuid() != 0:
        pytest.skip(f"only root can {why}")


def succeeds(*argv, **options):
    return subprocess.run(argv, capture_output=True, check=False, **options).returncode == 0


def output_of(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def public_folder():
    """Unlike pytest's own folders, it has a short path and other users can enter it."""
    folder = Path(tempfile.mkdtemp(prefix="ht-", dir="/var/tmp"))
    folder.chmod(0o755)
    (folder / "bulk").mkdir()
    # Now, so that the daemons with a mount namespace of their own see it too.
    if os.geteuid() == 0 and measure_capacity().memory_bytes > 2 * IN_MEMORY_BYTES:
        succeeds("mount", "-t", "tmpfs", "-o", f"size={IN_MEMORY_BYTES}", "none", folder / "bulk")
    (folder / "bulk").chmod(0o755)
    yield folder
    remove_folder(folder)


@pytest.fixture(scope="session")
def bulk_folder(public_folder):
    """For gigabytes. In memory if there is room, or each worker's syncfs would wait for them."""
    return public_folder / "bulk"


@needs_machine
def installed(*wanted):
    prefix = store.chosen_prefix(None)
    parts.install(wanted, prefix, os.environ.get("HEPTARE_MIRROR"))
    return prefix / parts.folder_name(wanted[-1])


@pytest.fixture(scope="session")
def stack():
    return installed("apptainer", "pbpb", "physics")


@pytest.fixture(scope="session")
def apptainer():
    if not succeeds(need("unshare"), "--user", "true"):
        pytest.skip("user namespaces are not allowed")
    return installed("apptainer") / "bin/apptainer"


@pytest.fixture(scope="session")
def podman():
    return need("podman")


@needs_machine
def find_runsc():
    """Debian 12's is too old for the tests, and is known by its lack of systrap."""
    newer = Path(os.environ.get("HEPTARE_TEST_NEWER_DEBIAN", "/"), "usr/bin")
    runsc = shutil.which("runsc", path=f"{newer}:{search_path()}")
    if not runsc:
        return None
    flags = subprocess.run([runsc, "flags"], capture_output=True, text=True, check=False)
    return runsc if "systrap" in flags.stdout + flags.stderr else None


@pytest.fixture(scope="session")
def docker(public_folder):
    """A daemon of the tests' own, with no network. Without root, the user's usual daemon."""
    client = need("docker")
    if os.geteuid() != 0:
        if not succeeds(client, "version"):
            pytest.skip("no Docker daemon answers, and only root can start one")
        yield client
        return
    home = public_folder / "docker"
    home.mkdir()
    runsc = find_runsc()
    runtimes = {"runsc": {"path": runsc, "runtimeArgs": ["--network=host"]}} if runsc else {}
    (home / "daemon.json").write_text(json.dumps({"runtimes": runtimes}))
    account = os.environ.get("HEPTARE_TEST_USER")
    group = [f"--group={pwd.getpwnam(account).pw_gid}"] if account else []
    argv = [need("dockerd"), f"--host=unix://{home}/socket", f"--config-file={home}/daemon.json"]
    argv += [f"--data-root={home}/data", f"--exec-root={home}/exec", f"--pidfile={home}/pid"]
    argv += ["--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false"]
    with (
        pytest.MonkeyPatch.context() as patch,
        (home / "log").open("w") as log,
        subprocess.Popen([*argv, "--bridge=none", *group], stdout=log, stderr=log) as daemon,
    ):
        patch.setenv("DOCKER_HOST", f"unix://{home}/socket")
        try:
            wait_until(lambda: succeeds(client, "version"))
            yield client
        finally:
            daemon.terminate()


@pytest.fixture
def runtime(request):
    """For `indirect` parameters: makes sure of the runtime, and gives its name."""
    if request.param != "native":
        request.getfixturevalue(request.param)
    return request.param


@pytest.fixture(scope="session")
@needs_machine
def build_env(tmp_path_factory):
    """Lets the Zig of pip's isolated build find the musl that this environment's Zig has built."""
    if not (zig := importlib.util.find_spec("ziglang")):
        return dict(os.environ)
    same = tmp_path_factory.mktemp("build") / "constraints.txt"
    same.write_text(f"ziglang=={importlib.metadata.version('ziglang')}\n")
    constraints = dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), str(same))
    return {**os.environ, **constraints, "ZIG_LIB_DIR": str(Path(zig.origin).with_name("lib"))}


@pytest.fixture(scope="session")
@needs_machine
def wheel_venv(public_folder):
    """heptare installed from a built wheel, away from the checkout."""
    wheels, venv = public_folder / "wheels", public_folder / "venv"
    build = ["wheel", "--no-deps", "--no-build-isolation"]  # the install from git is isolated
    output_of(sys.executable, "-m", "pip", *build, "-w", wheels, CHECKOUT)
    output_of(sys.executable, CHECKOUT / "tools/make_venv.py", venv, umask=0o022)
    python = venv / "bin/python"
    output_of(python, "-m", "pip", "install", "--no-compile", *wheels.glob("*.whl"), umask=0o022)
    # Compiles what the commands use. -I overrides PYTHONDONTWRITEBYTECODE.
    output_of(python, "-I", "-c", f"import {', '.join(USED_MODULES)}", umask=0o022)
    output_of(python, "-m", "compileall", *venv.glob("lib/*/site-packages/heptare"), umask=0o022)
    return venv


@pytest.fixture(scope="session")
@needs_machine
def ordinary_user():
    """It is whoever runs the tests, or for root the account in HEPTARE_TEST_USER."""
    if os.geteuid() != 0:
        return pwd.getpwuid(os.geteuid())
    name = os.environ.get("HEPTARE_TEST_USER")
    return pwd.getpwnam(name) if name else pytest.skip("HEPTARE_TEST_USER names no account")


@needs_machine
def can_read(user, *paths):
    return all(succeeds("test", "-r", path, **as_user(user)) for path in paths)


@pytest.fixture(scope="session")
def public_venv(request, ordinary_user):
    """One that other accounts can run heptare from."""
    if not can_read(ordinary_user, Path(sys.executable).resolve()):
        pytest.skip(f"{ordinary_user.pw_name} cannot read {Path(sys.executable).resolve()}")
    if can_read(ordinary_user, Path(sys.prefix, "pyvenv.cfg"), CHECKOUT / "pyproject.toml"):
        return Path(sys.prefix)
    return request.getfixturevalue("wheel_venv")


@pytest.fixture(scope="session")
def homes(public_folder):
    folder = public_folder / "homes"
    folder.mkdir()
    folder.chmod(0o755)
    return folder


@pytest.fixture
def site_of(homes, public_venv):
    """Makes a Site that runs heptare as another account."""
    made = []

    def make(user, venv=public_venv):
        cache = store.chosen_prefix(None)
        cache.mkdir(parents=True, exist_ok=True)
        if not can_read(user, cache):
            pytest.skip(f"{user.pw_name} cannot read {cache}")
        folder = Path(tempfile.mkdtemp(dir=homes))
        os.chown(folder, user.pw_uid, user.pw_gid)
        site = Site(folder, [str(venv / "bin/heptare")], user)
        site.env = {"PATH": "/usr/bin:/bin", "HOME": user.pw_dir, "HEPTARE_CACHE": str(cache)}
        made.append(site)
        return site

    yield make
    for site in made:
        site.stop_started()
