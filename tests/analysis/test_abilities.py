"""What an arm or a kernel breaks and buys, from made-up attempts."""

from heptare.analysis.gate import pilot_obstacles
from heptare.analysis.tradeoff import Pilots, State
from heptare.core.abilities import NEEDS, THREATS
from heptare.core.spec import Workload
from heptare.report.sections.answer import sentence
from support.made_up_attempts import NO_NESTING, Tried, attempts, container, fails, refused, untried
from support.tables import analyzed, grid, noise, saved

NO_USERS = "user.max_user_namespaces=0"
FORBIDDEN = dict.fromkeys(NO_NESTING, fails(blame=[NO_USERS]))
BOTH = ["native", "docker"]
KERNELS = ["stock", "hardened"]


def tradeoff(result, arm, kernel=""):
    (found,) = (one for one in result.breakage.tradeoffs if (one.arm, one.kernel) == (arm, kernel))
    return found


def names(abilities):
    return [ability.name for ability in abilities]


def on_one_node(folder, arms, **settings):
    return Tried(folder, list(arms), **settings).visit(arms)


def under_two_kernels(folder, stock, hardened):
    made = Tried(folder, list(stock), KERNELS).visit(stock, kernel="stock")
    return made.visit(hardened, kernel="hardened").result()


def test_an_arm_that_is_within_and_stops_pilots_says_both(site):
    arms = {"native": attempts(), "box": container(), "docker": container(**NO_NESTING)}
    made = on_one_node(site.folder / "made", arms)
    result = made.result()
    assert sentence(result).endswith(
        "box and docker are within. But pilots cannot start in docker (cure: nesting = true). "
        "Nothing that works in native breaks in box."
    )
    docker = tradeoff(result, "docker")
    assert (names(docker.breaks), docker.buys) == (list(NO_NESTING), list(THREATS))
    assert (docker.pilots, docker.cures) == (Pilots.STOPPED, ["nesting = true"])
    done = site.heptare("analyze", made.folder, "--gate", "--format", "csv")
    assert "note: Whatever the verdicts, pilots cannot start in docker" in done.stderr


def test_a_need_that_pilots_can_do_without_stays_out_of_the_headline(tmp_path):
    result = on_one_node(tmp_path, {"native": attempts(), "box": container(fuse=fails())}).result()
    assert sentence(result).endswith("box is within.")


def test_what_the_node_lacks_is_said_and_blamed_on_no_arm(tmp_path):
    arms = {"native": attempts(**FORBIDDEN), "docker": container(**FORBIDDEN)}
    result = on_one_node(tmp_path, arms).result()
    docker = tradeoff(result, "docker")
    assert (docker.breaks, names(docker.node_lacks)) == ([], list(FORBIDDEN))
    assert (
        "Even with no isolation, pilots cannot start on this node, for lack of a nested Apptainer "
        f"and user namespaces (because of {NO_USERS})."
    ) in sentence(result)
    assert docker.pilots == Pilots.LACKING


def test_each_node_is_judged_against_its_own_baseline_and_one_failure_is_named(tmp_path):
    made = Tried(tmp_path, BOTH)
    made.visit({"native": attempts(), "docker": container()}, rounds=[1, 2])
    lacking = {"native": attempts(fuse=fails()), "docker": container(fuse=fails())}
    made.visit(lacking, host="wn2", rounds=[3, 4])
    odd = container(cvmfs=fails(), read_tmp={"outcome": "works"})
    made.visit({"native": attempts(), "docker": odd}, host="wn3", rounds=[5, 6])
    docker = tradeoff(result := made.result(), "docker")
    assert (names(docker.breaks), names(docker.node_lacks)) == (["cvmfs"], ["fuse"])
    assert (names(docker.leaves_open), len(docker.buys)) == (["read_tmp"], len(THREATS) - 1)
    assert sentence(result).endswith("But pilots cannot start in docker on wn3.")


def test_a_kernel_that_stops_pilots_is_named_with_its_setting(tmp_path):
    stock = {"native": attempts(), "docker": container(**NO_NESTING)}
    hardened = {"native": attempts(**FORBIDDEN), "docker": container(**FORBIDDEN)}
    assert sentence(under_two_kernels(tmp_path, stock, hardened)).endswith(
        "But pilots cannot start in docker (cure: nesting = true), nor under hardened "
        f"(because of {NO_USERS})."
    )


def test_a_kernel_is_not_blamed_for_what_an_arm_breaks_anyway(tmp_path):
    arms = {"native": attempts(cvmfs=untried()), "docker": container(cvmfs=untried(), **NO_NESTING)}
    assert sentence(under_two_kernels(tmp_path, arms, arms)).endswith(
        "in docker (cure: nesting = true). "
        "Nothing that ran on stock breaks under hardened (not tried: /cvmfs)."
    )


def test_an_arm_that_cannot_run_is_broken_only_by_a_kernel_that_made_the_difference(tmp_path):
    stock = {"native": attempts(), "docker": container(), "absent": refused()}
    hardened = stock | {"docker": refused(blame=[NO_USERS])}
    result = under_two_kernels(tmp_path, stock, hardened)
    assert tradeoff(result, "docker", "hardened").pilots is Pilots.STOPPED
    assert tradeoff(result, "absent", "hardened").pilots is Pilots.UNTRIED
    assert f"in docker under hardened (because of {NO_USERS})" in sentence(result)
    assert "that ran on stock" not in sentence(result)


def test_a_kernel_is_not_cleared_of_what_was_not_tried_under_it(tmp_path):
    stock = {"native": attempts(), "docker": container()}
    for folder, docker in {"one": container(ptrace=untried()), "all": {}}.items():
        result = under_two_kernels(tmp_path / folder, stock, stock | {"docker": docker})
        assert "that ran on stock" not in sentence(result)
    assert "Pilots were not tried in docker under hardened." in sentence(result)


def test_no_node_lacks_what_a_kernel_took_while_the_first_kernel_has_not_run(tmp_path):
    made = Tried(tmp_path, BOTH, KERNELS)
    made.visit(
        {"native": attempts(**FORBIDDEN), "docker": container(**FORBIDDEN)}, kernel="hardened"
    )
    native = tradeoff(result := made.result(), "native", "hardened")
    assert (native.state_of(NEEDS[0]), native.pilots) == (State.FAILS, Pilots.STOPPED)
    assert tradeoff(result, "docker", "hardened").buys == []


def test_a_container_as_the_baseline_does_not_stand_for_the_node(tmp_path):
    lacking = {"fuse": fails() | {"on_node_too": True}}
    box = container(read_home={"outcome": "works"}, **lacking)
    arms = {"docker": container(**NO_NESTING, **lacking), "box": box}
    result = on_one_node(tmp_path, arms).result()
    docker, box = tradeoff(result, "docker"), tradeoff(result, "box")
    assert (names(docker.node_lacks), names(docker.breaks)) == (["fuse"], list(NO_NESTING))
    assert (names(box.node_lacks), box.breaks) == (["fuse"], [])
    assert (box.buys, [f.ability.name for f in box.having(State.OPENS)]) == ([], ["read_home"])
    assert "pilots cannot start in docker" in sentence(result)


def test_another_baseline_leaves_the_native_arm_to_show_what_the_node_has(tmp_path):
    arms = {"native": attempts(), "docker": container(**NO_NESTING), "box": container(**NO_NESTING)}
    result = on_one_node(tmp_path, arms).result(baseline="docker")
    assert tradeoff(result, "box").state_of(NEEDS[0]) is State.BREAKS


def test_an_older_campaign_or_a_table_adds_nothing_that_works(tmp_path):
    new = on_one_node(tmp_path / "new", {"native": attempts(), "docker": container()})
    old = Tried(tmp_path / "old", BOTH).visit({"native": {}, "docker": {}}, host="wn2")
    same = Tried(tmp_path / "same", BOTH).visit({"native": {}, "docker": {}})
    rows = grid(workload=["job"], round=range(3), arm=["native", "logged"])
    table = saved(tmp_path, rows.assign(wall_s=noise(rows)))
    assert tradeoff(analyzed(same.folder, new.folder), "docker").pilots is Pilots.START
    result = analyzed(new.folder, old.folder, table)
    for arm in ("docker", "logged"):
        assert (tradeoff(result, arm).pilots, tradeoff(result, arm).buys) == (Pilots.UNTRIED, [])
    assert "Nothing" not in sentence(result)
    assert sentence(old.result()).endswith("docker is within.")


def test_between_campaigns_the_gate_judges_only_what_pilots_have_lost(tmp_path):
    before = {"native": attempts(), "docker": container(**NO_NESTING)}
    after = {"native": attempts(**FORBIDDEN), "docker": container(**FORBIDDEN)}
    june, july = on_one_node(tmp_path / "june", before), on_one_node(tmp_path / "july", after)
    result = analyzed(f"june={june.folder}", f"july={july.folder}", compare="campaign")
    assert list(pilot_obstacles(result)) == [
        "native (july) has lost a nested Apptainer and user namespaces"
    ]
    assert "pilots cannot start on this node in july" in sentence(result)
    assert "Nothing" not in sentence(result)


def with_pilot(folder, arms):
    workloads = [Workload("job", ["job"]), Workload("pilot", ["job"], payload_image="host")]
    return on_one_node(folder, arms, workloads=workloads).result()


def test_an_arm_in_which_the_pilot_workload_failed_stops_pilots_whatever_was_tried(tmp_path):
    failed = container() | refused(started=True)
    arms = {"native": attempts(), "docker": failed | {"in_pilot": True}}
    result = with_pilot(tmp_path, arms | {"box": failed | {"in_pilot": False}, "good": container()})
    assert tradeoff(result, "docker").pilots is Pilots.STOPPED
    assert tradeoff(result, "box").pilots is Pilots.START
    assert "pilots cannot start in docker (cure: mend it)" in sentence(result)


def test_an_apptainer_that_was_not_started_clears_no_arm_unless_a_pilot_ran(tmp_path):
    arms = {"native": attempts(), "docker": container(nested_apptainer=untried())}
    said = sentence(on_one_node(tmp_path / "plain", arms).result())
    assert "a real one was not tried in docker" in said
    assert "Nothing" not in said
    assert tradeoff(with_pilot(tmp_path / "pilot", arms), "docker").pilots is Pilots.START
