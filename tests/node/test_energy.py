import pytest

from heptare.node.system.energy import joules_since, read_meters
from support.tables import saved

RANGE_UJ = 262_143_328_850
ZONES = {"0": "package-0", "0:0": "core", "0:1": "dram", "1": "package-1", "2": "psys"}


def set_meters(root, microjoules):
    for number, name in ZONES.items():
        zone = root / f"sys/class/powercap/intel-rapl:{number}"
        saved(zone, f"{name}\n", "name")
        saved(zone, f"{RANGE_UJ}\n", "max_energy_range_uj")
        saved(zone, f"{microjoules % RANGE_UJ}\n", "energy_uj")


@pytest.mark.parametrize("start_uj", [0, RANGE_UJ - 1_000_000])
def test_packages_and_memory_are_added_once_even_if_a_meter_starts_again(tmp_path, start_uj):
    set_meters(tmp_path, start_uj)
    before = read_meters(tmp_path)
    set_meters(tmp_path, start_uj + 5_000_000)
    assert joules_since(before, 1, tmp_path) == 15


def test_a_trial_in_which_a_meter_could_go_all_the_way_round_gets_no_energy(tmp_path):
    set_meters(tmp_path, 0)
    assert joules_since(read_meters(tmp_path), 3600, tmp_path) is None


def test_a_node_without_readable_meters_gets_no_energy(tmp_path):
    set_meters(tmp_path, 0)
    for meter in tmp_path.rglob("energy_uj"):
        meter.unlink()
    assert joules_since(read_meters(tmp_path), 1, tmp_path) is None
