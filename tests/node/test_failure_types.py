"""A failure's kind is its type or a field, so that its message can be reworded freely."""

import signal

import pytest

from heptare.core.errors import ArmError, NotInstalledError
from heptare.core.programs import ProgramError, call
from heptare.node.runtimes import docker
from heptare.node.runtimes.engine import Engine
from heptare.node.runtimes.launcher import find_executable
from heptare.node.trial.readings import read_report


def test_a_program_that_is_not_in_the_path_is_not_installed():
    with pytest.raises(NotInstalledError):
        find_executable("no-such-runtime", "install it")


def test_a_wrong_path_to_a_program_is_a_fault_and_no_absence(tmp_path):
    with pytest.raises(ArmError) as caught:
        find_executable(str(tmp_path / "runtime"), "correct it")
    assert not isinstance(caught.value, NotInstalledError)


def test_a_failed_programs_words_are_kept_apart_from_ours():
    with pytest.raises(ProgramError) as caught:
        call(["/bin/sh", "-c", "echo 'error: no licence' >&2; exit 1"], {}, "buy one")
    assert caught.value.said == "error: no licence"


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("Cannot connect to the Docker daemon", "start Docker"),
        ("connect: permission denied", "join the group docker"),
        ("something else", "make `docker version` work"),
    ],
)
def test_the_fix_for_docker_follows_from_what_its_client_said(said, fix):
    client = Engine(["/bin/sh", "-c", f"echo '{said}' >&2; exit 1"], {})
    with pytest.raises(ArmError) as caught:
        docker.daemon_version(client)
    assert caught.value.fix.startswith(fix)


def test_a_launcher_that_a_filter_killed_has_its_signal_in_the_reading():
    reading = read_report(f"1 runtime ended\n2 exit 0 {signal.SIGSYS.value}\n", None)
    assert (reading.launcher_killed_by, reading.killed_by) == (signal.SIGSYS, None)
