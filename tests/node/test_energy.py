import time

import pytest

from heptare.core.spec import Arm, Workload
from heptare.node.context import make_context
from heptare.node.runtimes import RUNTIMES, Runtime
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system import energy
from heptare.node.system.energy import EnergyMeter
from heptare.node.trial.copies import Copy, State
from heptare.node.trial.executor import Executor
from heptare.node.trial.slot import Slot
from heptare.node.trial.slot_logs import LogWatch
from heptare.node.worker import Worker
from support.fake_runtime import FakeNode
from support.tables import analyzed, saved

RANGE_UJ = 65_532_610_987  # of AMD's packages
ZONES = {"0": "package-0", "0:0": "core", "0:1": "dram", "1": "package-1", "2": "psys"}


def set_meters(root, microjoules, zones=ZONES):
    for number, name in zones.items():
        zone = root / f"sys/class/powercap/intel-rapl:{number}"
        saved(zone, f"{name}\n", "name")
        saved(zone, f"{RANGE_UJ}\n", "max_energy_range_uj")
        saved(zone, f"{microjoules % RANGE_UJ}\n", "energy_uj")


class Clock:
    now = 0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(energy, "time", made := Clock())
    return made


@pytest.mark.parametrize("start_uj", [0, RANGE_UJ - 1_000_000])
def test_packages_and_memory_are_added_once_even_if_a_meter_starts_again(tmp_path, start_uj):
    set_meters(tmp_path, start_uj)
    meter = EnergyMeter(tmp_path)
    set_meters(tmp_path, start_uj + 5_000_000)
    assert (meter.joules(), meter.complete) == (15, True)


def test_a_long_trial_keeps_its_energy_although_the_meters_go_round_many_times(tmp_path, clock):
    set_meters(tmp_path, 0)
    meter = EnergyMeter(tmp_path)
    for clock.now in range(10, 1210, 10):
        set_meters(tmp_path, 280 * clock.now * 10**6)
        meter.keep_up()
    assert (meter.joules(), meter.complete) == (3 * 280 * 1200, True)


@pytest.mark.parametrize(("kind", "complete"), [("package-0", False), ("dram", True)])
def test_a_gap_costs_the_energy_only_if_that_kind_of_zone_can_go_round_in_it(
    tmp_path, clock, kind, complete
):
    set_meters(tmp_path, 0, {"0": kind})
    meter = EnergyMeter(tmp_path)
    clock.now = 150
    meter.joules()
    assert meter.complete == complete


def test_the_meters_are_read_while_the_worker_waits_for_a_copy(tmp_path, clock):
    set_meters(tmp_path, 0)
    meter = EnergyMeter(tmp_path)
    slot = Slot(tmp_path / "slot")
    slot.make()
    copy = Copy(slot, LogWatch(tmp_path, []), meter, with_pipes=False)
    for clock.now in (40, 80, 120):
        assert not copy.await_reply(time.monotonic())
    meter.joules()
    assert (copy.state, meter.complete) == (State.BUSY, True)


def test_a_reading_that_fails_does_not_pass_for_a_meter_that_went_round(tmp_path):
    set_meters(tmp_path, 5_000_000)
    meter = EnergyMeter(tmp_path)
    (tmp_path / "sys/class/powercap/intel-rapl:1/energy_uj").unlink()
    meter.joules()
    assert not meter.complete


@pytest.mark.parametrize("pairing", ["whole", "turns"])
def test_a_real_trial_gets_jobs_per_kwh_from_the_energy_of_its_work(tmp_path, monkeypatch, pairing):
    """The job draws 30 kJ and the launcher 10 kJ, so the made-up meter often goes round."""
    set_meters(tmp_path, 0, {"0": "package-0"})
    zones = energy._zones(tmp_path)
    monkeypatch.setattr(energy, "_zones", lambda _: zones)

    def draw(kilojoules):
        meter = zones[0].counter
        later = f"$((($(cat {meter}) + {kilojoules * 10**9}) % {RANGE_UJ}))"
        return f"echo {later} >{meter}.new; mv {meter}.new {meter}"

    launcher = ["sh", "-c", f'{draw(10)}; exec "$@"', "sh"]
    monkeypatch.setitem(RUNTIMES, "drawing", Runtime(lambda arm, _: Launcher(arm, launcher)))
    arms = [Arm("native", "native"), Arm("wrapped", "drawing")]
    job = Workload("job", ["sh", "-c", draw(30)])
    node = FakeNode(tmp_path, arms, rounds=1, workload=job, pairing=pairing, turn_ms=1000)
    context = make_context(node.campaign, tmp_path, node.new_scratch())
    Worker(Executor(context), node.assignment()).run()
    counters = [trial["counters"] for trial in node.records("trial")]
    assert [c["energy_j"] for c in counters] == pytest.approx([30e3, 40e3])
    assert [c["work_energy_j"] for c in counters] == pytest.approx([30e3, 30e3])
    assert analyzed(tmp_path).throughput.jobs_per_kwh[0] == pytest.approx(120)


def test_a_node_without_readable_meters_gets_no_energy(tmp_path):
    set_meters(tmp_path, 0)
    for meter in tmp_path.rglob("energy_uj"):
        meter.unlink()
    assert not EnergyMeter(tmp_path).complete
