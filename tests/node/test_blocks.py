"""An arm that took turns in its warm-up, and cannot in a timed block."""

import pytest

from support.events import event_workload, native_arm
from support.site import wrapper_arm


@pytest.mark.parametrize("baseline", ["native", "fickle"])
@pytest.mark.full
def test_an_arm_that_runs_whole_is_recorded_so_beside_a_whole_baseline(site, baseline):
    # The last argument is the job file. Without its pipes the stopwatch can take no turns.
    late = f'[ -e {site.folder}/out/late ] && for job; do :; done && rm "${{job%job}}replies"'
    mark = f'grep -qs \'"arm":"fickle"\' {site.out}/records/* && touch {site.out}/late'
    arms = "[arms.native]\n" + wrapper_arm("fickle", f'{mark}; {late}; exec "$@"') + native_arm("b")
    top = f'rounds = 2\ncontrol = false\npairing = "turns"\nbaseline = "{baseline}"\n'
    site.run(f"{top}{event_workload(3)}{arms}")
    trials = site.records("trial")
    in_turns = [(t["round"], t["arm"]) for t in trials if t["pairing"] == "turns"]
    whole = {(t["round"], t["arm"]): t["pairing_reason"] for t in trials if t["pairing"] == "whole"}
    assert all("turns" in t for t in trials if t["pairing"] == "turns")
    assert whole[1, "fickle"] == "its processes cannot be stopped"
    if baseline == "native":
        assert sorted(in_turns) == [(1, "b"), (1, "native"), (2, "b"), (2, "native")]
        assert sorted(whole) == [(1, "fickle"), (1, "native"), (2, "fickle"), (2, "native")]
    else:
        assert (in_turns, len(whole)) == ([], 6)
    assert sum(block["trials"] for block in site.records("finished")) == len(trials)
