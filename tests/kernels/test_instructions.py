"""`kernel render` on a made-up node that is hardened in part."""

from pathlib import Path

import pytest

from heptare.kernels.instructions import SYSCTL_FILE, instructions
from heptare.plan.profiles import read_profile
from support.tables import saved


def render(root, name, architecture="x86_64"):
    return "\n".join(instructions(read_profile(name, Path()), root, architecture))


def grubby_calls(text):
    return [line for line in text.splitlines() if line.startswith("grubby")]


@pytest.fixture
def node(tmp_path):
    saved(tmp_path, "ro slab_nomerge lockdown=confidentiality iommu.strict=0\n", "proc/cmdline")
    saved(tmp_path, "2\n", "proc/sys/kernel/yama/ptrace_scope")
    return tmp_path


def test_neither_a_profile_nor_its_undo_takes_away_what_the_node_has(node):
    text = render(node, "grid-hardened")
    apply, undo = grubby_calls(text)
    assert "init_on_free=1" in apply
    for own in ("slab_nomerge", "lockdown"):
        assert own not in apply + undo
    assert undo.endswith(" --args=iommu.strict=0")
    assert "ptrace_scope = " not in text
    assert "kernel.yama.ptrace_scope=2" in text


def test_under_one_profile_the_next_is_still_made_for_the_nodes_own_settings(node):
    first, second = render(node, "kspp"), render(node, "grid-hardened")
    added = grubby_calls(first)[0].split("'")[1]
    saved(node, f"ro slab_nomerge lockdown=confidentiality {added}\n", "proc/cmdline")
    saved(node, "3\n", "proc/sys/kernel/yama/ptrace_scope")
    sysctl_file = first.partition("the way back:\n")[2].partition("\n\n")[0]
    saved(node, sysctl_file, SYSCTL_FILE.lstrip("/"))

    then = render(node, "grid-hardened")
    assert grubby_calls(then) == [grubby_calls(first)[1], *grubby_calls(second)]
    assert "ptrace_scope = " not in then
    assert grubby_calls(render(node, "stock")) == [grubby_calls(first)[1]]


def test_an_arm_node_gets_its_own_parameters(node):
    words = grubby_calls(render(node, "kspp", "aarch64"))[0].split("'")[1].split()
    assert "kpti=1" in words
    assert not {"pti=on", "vsyscall=none", "vdso32=0", "intel_iommu=on"}.intersection(words)
