"""When SELinux is given up, and how that is shown. The site's guest has the real one."""

import pytest

from heptare.core.errors import HeptareError
from heptare.core.spec import Arm, Confinement
from heptare.node.runtimes import RUNTIMES, Runtime, selinux
from heptare.node.runtimes.launcher import Launcher, Symptom
from heptare.report import render
from support.fake_runtime import FAILURE, FakeNode, fake_arm
from support.tables import analyzed


@pytest.fixture
def node(tmp_path, monkeypatch):
    def prepare(arm, _context):
        return Launcher(arm, ["fake"], symptoms=(selinux.SWITCH_OFF,))

    monkeypatch.setitem(RUNTIMES, "fake", Runtime(prepare))
    return FakeNode(tmp_path, [fake_arm("base"), fake_arm("box")])


def test_a_denial_in_the_warm_up_gives_figures_that_are_named_as_without_selinux(node):
    node.work(box=[FAILURE, 1.0, FAILURE])
    result = analyzed(node.folder)
    assert set(result.table.loc[result.table["without"] == "SELinux", "arm"]) == {"box"}
    lines = render(result, "md").decode().replace("\\", "").splitlines()
    shown = [line for line in lines if line.startswith(("| ", "**")) and "box" in line]
    assert len(shown) > 2
    assert all("box (without SELinux)" in line for line in shown)


@pytest.mark.parametrize("runs", [[FAILURE, FAILURE], [FAILURE, 1.0, 1.0]], ids=["always", "once"])
def test_a_failure_that_selinux_does_not_explain_is_reported(node, runs):
    with pytest.raises(HeptareError, match="out of luck"):
        node.work(box=runs)


def test_a_silent_start_gets_the_last_resort_only_after_the_remedies_that_fit():
    limits = Symptom("rlimit", "", ("--ulimit",))
    launcher = Launcher(fake_arm("box"), [], symptoms=(selinux.SWITCH_OFF, limits))
    assert launcher.remedied_for("rlimit: permission denied").remedied == (limits,)
    assert launcher.remedied_for("").remedied == (selinux.SWITCH_OFF,)


@pytest.mark.parametrize(
    ("enforce", "keys", "may_give_up"),
    [
        ("1", {}, True),
        ("0", {}, False),
        ("1", {"confinement": Confinement(selinux="container_t")}, False),
        ("1", {"options": ["--security-opt", "label=type:job_t"]}, False),
        ("1", {"options": ["--security-opt=label=type:job_t"]}, False),
    ],
)
def test_an_arm_that_asks_for_a_label_keeps_it(tmp_path, monkeypatch, enforce, keys, may_give_up):
    (tmp_path / "enforce").write_text(enforce)
    monkeypatch.setattr(selinux, "ENFORCE", tmp_path / "enforce")
    assert bool(selinux.symptoms(Arm("box", "podman", **keys))) == may_give_up
