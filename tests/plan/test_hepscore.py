import pytest

from heptare.core.errors import InputError
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.site import toml

ITS_OWN_ARM = '[arms.hepscore]\nruntime = "command"\nprefix = ["env"]\n'


def resolved(site, workload, arms):
    return resolve(read_plan(site.write("plan.toml", f"[workload]\n{workload}\n{arms}"))).campaign


@pytest.mark.parametrize("key", ['name = "hepscore"\nbenchmark', "command"])
@pytest.mark.parametrize(
    "command",
    [
        ["hepscore", "."],
        ["/opt/venv/bin/hep-score", "-m", "docker", "."],
        ["env", "TMPDIR=/scratch", "bmkrun", "-c", "default"],
        ["sh", "-c", '. /opt/venv/bin/activate && exec hepscore "$PWD"'],
    ],
)
def test_a_command_that_starts_hepscores_containers_is_never_called_native(site, key, command):
    workload = f"{key} = {toml(command)}"
    with pytest.raises(InputError, match='the arm "bare" is not native'):
        resolved(site, workload, '[arms.bare]\nruntime = "native"\n')
    assert resolved(site, workload, ITS_OWN_ARM).baseline == "hepscore"


def test_an_argument_that_is_named_hepscore_starts_no_container(site):
    workload = 'command = ["ls", "/data/hepscore"]'
    assert resolved(site, workload, "[arms.native]\n").baseline == "native"
