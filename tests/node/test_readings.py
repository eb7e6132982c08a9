import pytest

from heptare.node.system.facts import without_secrets
from heptare.node.trial.readings import read_report

MS = 1_000_000


def report(offset_ms=0, boot_id="ours"):
    """Marks that each take 5 ms longer to arrive than the one before."""
    inner = {"enter": 1100, "start": 1103, "ready": 1303, "end": 2303}
    lines = [
        f"{(at + 5 * late) * MS} {key} {(at + offset_ms) * MS}"
        for late, (key, at) in enumerate(inner.items())
    ]
    lines += [f"0 see.boot_id {boot_id}", "0 usage 0 900000 100000 2048 1 2 3 4"]
    return "\n".join([*lines, f"0 launch {1000 * MS}", "0 runtime exited", f"0 exit {2343 * MS} 0"])


def test_on_a_shared_clock_neither_a_marks_delay_nor_the_probing_is_counted():
    assert read_report(report(), "ours", 9).metrics == pytest.approx(
        {
            "launch_s": 0.1,
            "init_s": 0.2,
            "loop_s": 1.0,
            "teardown_s": 0.04,
            "wall_s": 1.34,
            "cpu_s": 1.0,
            "max_rss_bytes": 2048 * 1024,
        }
    )


@pytest.mark.parametrize("text", [report(boot_id="a guest's"), report(7000), report(-900)])
def test_another_clock_is_not_trusted(text):
    reading = read_report(text, "ours", 9)
    assert (reading.clock, reading.metrics["loop_s"]) == ("arrival", pytest.approx(1.005))


def test_garbled_marks_are_a_failure_and_not_a_figure():
    assert "garbled" in read_report(report().replace("usage 0", "usage zero"), "ours", 9).failure


def test_the_kernels_command_line_is_recorded_without_secrets():
    line = "pti=on rd.iscsi.password=hunter2 inst.ks=http://me:hunter2@host/ks nosmt"
    assert without_secrets(line) == "pti=on rd.iscsi.password=... inst.ks=http://...host/ks nosmt"
    assert without_secrets("iommu.passthrough=0") == "iommu.passthrough=0"
