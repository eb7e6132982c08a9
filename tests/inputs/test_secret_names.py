import json

from heptare.report import FORMATS, render
from support.tables import analyzed, saved


def test_a_secret_in_a_timed_command_reaches_no_report_and_pools_no_arms(tmp_path):
    commands = ["./sim", "env TOKEN=hunter2abc ./sim", "env TOKEN=swordfish9 ./sim"]
    results = [
        {"command": command, "mean": 2 + at, "times": [2 + at, 2.1 + at], "exit_codes": [0, 0]}
        for at, command in enumerate(commands)
    ]
    result = analyzed(saved(tmp_path, json.dumps({"results": results})))
    assert list(result.table.arm.unique()) == [
        "./sim",
        "env TOKEN=*** ./sim",
        "env TOKEN=*** ./sim #2",
    ]
    for form in FORMATS:
        assert b"hunter2abc" not in render(result, form)
