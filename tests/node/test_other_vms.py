"""What Firecracker and Kata say where they cannot run. tests/hypervisors has the real ones."""

import pytest

from heptare.core.errors import ArmError
from heptare.core.spec import Arm
from heptare.node.runtimes import RUNTIMES


def refusal(runtime, **keys):
    """With no context, since each is refused before anything is made."""
    with pytest.raises(ArmError) as caught:
        RUNTIMES[runtime].prepare(Arm("vm", runtime, **keys), None)
    return caught.value


@pytest.mark.parametrize(
    ("runtime", "engine", "fix"),
    [
        ("firecracker", None, "a Firecracker release"),
        ("kata", None, "install Docker"),
        ("kata", "nerdctl", "install nerdctl"),
    ],
)
def test_a_missing_program_is_named_with_the_fix(tmp_path, runtime, engine, fix):
    error = refusal(runtime, engine=engine, executable=f"{tmp_path}/gone")
    assert error.cause == f"{tmp_path}/gone is not an executable file"
    assert fix in error.fix


def test_a_firecracker_whose_clones_would_stay_silent_is_refused(site):
    program = site.write("firecracker", "#!/bin/sh\necho Firecracker v1.15.0\n", 0o755)
    error = refusal("firecracker", executable=str(program), start="clone")
    assert error.cause == "Firecracker 1.15.0 is too old to clone these guests"
    assert error.fix == "install Firecracker 1.16 or later"


def test_docker_20_is_refused_for_kata_with_the_fix(site):
    program = site.write("docker", "#!/bin/sh\necho 20.10.24+dfsg1\n", 0o755)
    error = refusal("kata", executable=str(program))
    assert error.cause == "Docker 20.10.24+dfsg1 cannot start Kata's containers"
    assert error.fix == 'upgrade to Docker 23 or later, or set engine = "nerdctl"'


@pytest.mark.parametrize(
    "options",
    ["--net=host", "--network host", "--network=name=host", "--net container:a", "--net=ns:/a"],
)
def test_kata_is_never_given_anothers_network(tmp_path, options):
    error = refusal("kata", options=options.split(), executable=f"{tmp_path}/gone")
    assert "can break the network" in error.cause
