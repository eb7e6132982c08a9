"""The C side's parsers under ASan and UBSan, and the survey's draw."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from support.services import need, output_of
from support.site import CHECKOUT

ROUNDS = 10_000
AD = """Cmd = "/bin/job"
JobBatchName = "a \\"quoted\\" name"
AcctGroup = "/home"
GlobalJobId = "submit#1.0#17"
HeptareIsolate = "podman"
MaxRuntime = 600
"""
PLAN = """
[arms.native]
[arms.podman]
env = {{ A = "100%" }}
[arms.never]
runtime = "native"
[plugin]
spool = "{spool}"
partitions.usual.default = "podman"
survey = {{ jobs = 100, shares = {{ native = 3, podman = 1 }} }}
"""


def test_no_damage_upsets_the_parsers_and_the_draw_keeps_to_its_shares(site, podman):
    sources = [
        path
        for pattern in ("policy/*.c", "htcondor/ads.c", "launcher/[bs]*.c", "launcher/command.c")
        for path in (CHECKOUT / "plugins").glob(pattern)
    ]
    flags = ["-D_GNU_SOURCE", "-g", "-Wall", "-Werror", "-fsanitize=address,undefined"]
    program, arms, spool = (site.folder / name for name in ("parsing", "arms", "spool"))
    harness = Path(__file__).with_name("parsing.c")
    output_of(need("cc"), *flags, "-fno-sanitize-recover=all", harness, *sources, "-o", program)
    (spool / "htcondor").mkdir(parents=True)
    (spool / "htcondor").chmod(0o1777)
    plan = site.write("plan.toml", PLAN.format(spool=spool))
    site.heptare("plugin", "render", plan, "--no-try", "--output", arms)

    # The launcher frees nothing, since it runs one task. Newer kernels upset ASan's memory map.
    argv = ["setarch", "-R", program, arms, site.write("ad", AD), str(ROUNDS)]
    draws, outcomes = output_of(*argv, env={"ASAN_OPTIONS": "detect_leaks=0"}).splitlines()
    refused, expanded = map(int, outcomes.split())
    assert min(refused, expanded) > ROUNDS / 10
    (records,) = spool.glob("htcondor/*")
    lines = records.read_bytes().decode(errors="replace").split("\n")[:-1]
    assert len(lines) >= expanded
    assert 'a "quoted" name' in {json.loads(line)["name"] for line in lines}

    drawn = draws.split()
    assert set(drawn) == {"native", "podman"}
    assert drawn.count("podman") / ROUNDS == pytest.approx(1 / 4, abs=0.02)
    twice = sum(pair == ("podman", "podman") for pair in pairwise(drawn))
    assert twice / ROUNDS == pytest.approx(1 / 16, abs=0.015)
