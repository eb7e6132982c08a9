"""Outside the adapters, code asks for a runtime's traits and never for its name."""

import ast
from pathlib import Path

import pytest

import heptare
from heptare.core.spec import Arm
from heptare.node.runtimes import RUNTIMES

SOURCE = Path(heptare.__file__).parent
ADAPTERS = SOURCE / "node/runtimes"


def holds_a_runtime(operand):
    """Whether it reads a variable, a field or a key that is called runtime or engine."""
    words = {"runtime", "engine"}
    if isinstance(operand, ast.BoolOp):
        return any(map(holds_a_runtime, operand.values))
    if isinstance(operand, (ast.Tuple, ast.List, ast.Set)):
        return any(map(holds_a_runtime, operand.elts))
    if isinstance(operand, ast.Subscript):
        return getattr(operand.slice, "value", None) in words
    return getattr(operand, "attr", None) in words or getattr(operand, "id", None) in words


def names_a_runtime(operand):
    constants = (node.value for node in ast.walk(operand) if isinstance(node, ast.Constant))
    return any(value in RUNTIMES for value in constants)


def comparisons_by_name(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
            if any(map(holds_a_runtime, operands)) and any(map(names_a_runtime, operands)):
                yield ast.unparse(node)


@pytest.mark.parametrize(
    "code",
    [
        "arm.runtime == 'docker'",
        "runtime != 'native'",
        "record['runtime'] in ('kata', 'xen')",
        "'docker' in (arm.runtime, arm.engine)",
        "(arm.engine or arm.runtime) in ('docker', 'podman')",
    ],
)
def test_the_search_finds_each_way_to_compare_a_name(code):
    assert list(comparisons_by_name(code)) == [code]


def test_no_runtime_is_compared_by_name_outside_the_adapters():
    found = [
        f"{path.relative_to(SOURCE)}: {comparison}"
        for path in sorted(SOURCE.rglob("*.py"))
        if ADAPTERS not in path.parents
        for comparison in comparisons_by_name(path.read_text())
    ]
    assert found == []


@pytest.mark.parametrize(
    ("runtime", "engine", "needed_for"),
    [
        ("apptainer", None, ["host", "folder", "sif", "registry"]),
        ("docker", None, ["sif"]),
        ("kata", "nerdctl", ["sif"]),
        ("gvisor", "podman", ["sif"]),
        ("gvisor", None, ["sif", "registry"]),
        ("bubblewrap", None, ["sif", "registry"]),
        ("command", None, []),
        ("htcondor", None, []),
    ],
)
def test_apptainer_is_needed_only_to_run_or_to_unpack(tmp_path, runtime, engine, needed_for):
    (tmp_path / "image.sif").write_bytes(b"SIF_MAGIC")
    images = {
        "host": "host",
        "folder": str(tmp_path),
        "sif": str(tmp_path / "image.sif"),
        "registry": "docker://almalinux:9",
    }
    arms = {kind: Arm("arm", runtime, image, engine=engine) for kind, image in images.items()}
    needs_apptainer = RUNTIMES[runtime].needs_apptainer
    assert [kind for kind, arm in arms.items() if needs_apptainer(arm)] == needed_for
