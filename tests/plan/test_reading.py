from collections import Counter

import pytest

from heptare.core.errors import InputError
from heptare.core.shipped import shipped
from heptare.plan.blocks import all_blocks
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve

WORKLOAD = '[workload]\ncommand = ["true"]\n'
ARMS = "[arms.native]\n[arms.docker]\n"
RATE = '{ unit = "1/s", better = "higher" }'


@pytest.fixture
def campaign(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "site.toml").write_bytes(text.encode(encoding))
        return resolve(read_plan(tmp_path / "site.toml")).campaign

    return read


@pytest.mark.parametrize(
    ("written", "slots"),
    [
        ("8", [8]),
        ('"1-4"', [1, 2, 3, 4]),
        ('"1 - 2, 8"', [1, 2, 8]),
        ("[4, 1, 4]", [1, 4]),
        ('["Full", 1]', [1, "full"]),
    ],
)
def test_slots_are_read_as_people_write_them(campaign, written, slots):
    assert campaign(f"slots = {written}\n{WORKLOAD}{ARMS}").slots == slots


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_saved_on_windows_is_read(campaign, encoding):
    assert campaign(f"rounds = 3\n{WORKLOAD}{ARMS}".replace("\n", "\r\n"), encoding).rounds == 3


@pytest.mark.parametrize(
    ("text", "key", "advice"),
    [
        (f"round = 3\n{WORKLOAD}{ARMS}", "round: unknown key", '"rounds"'),
        (f"rounds = 0\n{WORKLOAD}{ARMS}", "rounds: cannot be 0", "equal to 1"),
        (f'rounds = "six"\n{WORKLOAD}{ARMS}', "rounds", "without quotes"),
        (f"budget_pct = nan\n{WORKLOAD}{ARMS}", "budget_pct", "finite"),
        (f'slots = "10-1"\n{WORKLOAD}{ARMS}', "slots", '"1-10"'),
        (f'slots = "1-999999999"\n{WORKLOAD}{ARMS}', "slots", "4096"),
        (f"slots = true\n{WORKLOAD}{ARMS}", "slots", "slots = 8"),
        (f'slots = "1-99"\nrounds = 99999\n{WORKLOAD}{ARMS}', "rounds", "limit"),
        (f'baseline = "nativ"\n{WORKLOAD}{ARMS}', "baseline", '"native"'),
        (f"{WORKLOAD}{ARMS}rounds = 3", "arms.docker.rounds", "top of the file"),
        (f"{WORKLOAD}[arms.aptainer]", "arms.aptainer", '"apptainer"'),
        (f'{WORKLOAD}[arms."a b"]\nruntime = "podmn"', 'arms."a b".runtime', '"podman"'),
        (f"{WORKLOAD}{ARMS}option = []", "arms.docker.option", '"options"'),
        (f'{WORKLOAD}{ARMS}options = "--init"', "arms.docker.options", "each word"),
        (f'{WORKLOAD}{ARMS}expect = ["secomp"]', "arms.docker.expect", '"seccomp"'),
        (f'{WORKLOAD}[arms.native]\noptions = ["-C"]', "arms.native.options", "apptainer"),
        (f"{WORKLOAD}[arms.command]", "arms.command.prefix", "prefix = ["),
        (f'{WORKLOAD}[arms."a\\nb"]', "cannot be used as a name", "printable"),
        (WORKLOAD, "arms", "[arms.native]"),
        (ARMS, "workload", "pbpb"),
        (f'[workload]\nname = "pbpp"\n{ARMS}', "workload.name", '"pbpb"'),
        (f'[workload]\nsize = "standart"\n{ARMS}', "workload.size", '"standard"'),
        (f"[workload]\nsize = 0\n{ARMS}", "workload.size", "events"),
        (f'{WORKLOAD}size = "smoke"\n{ARMS}', "workload.size", "remove"),
        (f'{WORKLOAD}inputs = ["site.tom"]\n{ARMS}', "workload.inputs", '"site.toml"'),
        (f'{WORKLOAD}output = "/tmp/x"\n{ARMS}', "workload.output", "working folder"),
        (f'[workload]\ncommand = ["sleep 1"]\n{ARMS}', "workload.command", "each word"),
        (f'{WORKLOAD}cache = "cool"\n{ARMS}', "workload.cache", "cold"),
        (f'{WORKLOAD}place = "own"\n{ARMS}', "workload.place", '"fileio"'),
        (f'[workload]\nname = "fileio"\nsize = 3\n{ARMS}', "workload.size", "no number"),
        (f'[workload]\nname = "startup"\nseed = 3\n{ARMS}', "workload.seed", "remove"),
        (f'[workload]\nname = "hepscore"\n{ARMS}', "workload.benchmark", "benchmark = ["),
        (f"[workloads.syscalls]\nscaling = 2\n{ARMS}", "syscalls.scaling", '"hepscore"'),
        (f"[workloads.syscalls]\nmetrics.x = {RATE}\n{ARMS}", "syscalls.metrics", "built-in"),
        (f"{WORKLOAD}metrics.wall_s = {RATE}\n{ARMS}", "metrics.wall_s", "own_wall_s"),
        (f'{WORKLOAD}metrics."a b" = {RATE}\n{ARMS}', "workload.metrics", "letter"),
        (f'{WORKLOAD}metrics.x.unit = "s"\n{ARMS}', "metrics.x.better", "missing"),
        (
            f'[workloads.own]\ncommand = ["true"]\nmetrics.read_ns = {RATE}\n'
            f"[workloads.syscalls]\n{ARMS}",
            "metrics.read_ns",
            "rename",
        ),
        (f"perf = 1\n{WORKLOAD}{ARMS}", "perf", "true"),
        (f"slots = 1-10\n{WORKLOAD}{ARMS}", "line 1", "in quotes"),
        (f"baseline = \u201cnative\u201d\n{WORKLOAD}{ARMS}", "line 1", "typographic"),
        (f"{WORKLOAD}{ARMS}{ARMS}", "line 5", "once"),
        ("a = " + "[" * 5000, "nested", "levels"),
        ("#" * 2_000_000, "1 MB", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_the_file_the_key_and_the_fix(campaign, text, key, advice):
    with pytest.raises(InputError) as caught:
        campaign(text)
    assert "site.toml" in caught.value.cause
    assert key in caught.value.cause
    assert advice in str(caught.value)


def test_a_size_can_be_a_number_of_events(campaign):
    (workload,) = campaign(f"[workload]\nsize = 25\nseed = 7\n{ARMS}").workloads
    assert workload.env == {"PBPB_EVENTS": "25", "PBPB_PRIMARIES": "0", "PBPB_SEED": "7"}
    assert workload.warmup_env["PBPB_EVENTS"] == "1"


def test_fileios_full_size_is_four_patterns_at_five_block_sizes(campaign):
    (workload,) = campaign(f'[workload]\nname = "fileio"\nsize = "full"\n{ARMS}').workloads
    assert workload.env["BLOCKS"] == "4k 16k 64k 256k 1m"
    assert list(workload.metrics.values()) == [{"unit": "bytes/s", "better": "higher"}] * 20


def test_the_control_is_the_baseline_under_a_free_name(campaign):
    made = campaign(f'baseline = "docker"\n{WORKLOAD}{ARMS}[arms.control]\nruntime = "native"')
    assert (made.control, made.arms[-1].name, made.arms[-1].runtime) == ("control+",) * 2 + (
        "docker",
    )


def test_blocks_are_shuffled_fairly_and_by_the_seed(campaign):
    def orders(seed):
        made = campaign(f"seed = {seed}\nrounds = 600\n{WORKLOAD}{ARMS}")
        return [tuple(block.arms) for block in all_blocks(made)]

    assert orders(1) == orders(1) != orders(2)
    counts = Counter(orders(1))
    assert len(counts) == 6
    assert all(70 < count < 130 for count in counts.values())


def test_the_shipped_plans_are_valid():
    files = {path.stem: read_plan(path) for path in shipped("site-config").glob("*.toml")}
    plans = {name: resolve(file) for name, file in files.items() if name != "plugin"}
    study = plans["full-study"].campaign
    assert study.slots == list(range(1, 11))
    assert [arm.name for arm in study.arms] == [
        "native",
        "apptainer",
        "docker",
        "podman",
        "control",
    ]
    assert [kernel.name for kernel in study.kernels] == ["stock", "hardened"]
    assert plans["quick"].campaign.job_hours


@pytest.mark.parametrize(
    ("mode", "end", "fix"), [(0o644, "\n", "chmod"), (0o755, "\r\n", "dos2unix")]
)
def test_a_script_that_cannot_be_run_gets_its_own_fix(campaign, tmp_path, mode, end, fix):
    (tmp_path / "job").write_bytes(f"#!/bin/sh{end}".encode())
    (tmp_path / "job").chmod(mode)
    with pytest.raises(InputError, match=fix):
        campaign(f'[workload]\ncommand = ["./job"]\n{ARMS}')
