import pytest

from heptare.campaign.boots import turns
from heptare.core.errors import InputError
from heptare.plan.blocks import all_blocks
from heptare.plan.profiles import shipped_profiles
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.site import CHECKOUT
from support.tables import saved

BASE = '[workload]\ncommand = ["true"]\n[arms.native]\n'
REFUSED = {
    "[kernels.hardend]": "has no profile",
    '[kernels.grid_hardened]\nrelease = "6"': 'its name is like "grid-hardened"',
    "[kernels.6.1]": "name with a dot in quotes",
    '[kernels.a]\nprofile = "ksp"': 'did you mean "kspp"',
    '[kernels.stock]\n[kernels.plain]\nprofile = "stock"': 'is the same as "stock"',
    '[kernels.a]\nboot = ["pti=on;reboot"]': "cannot hold",
    '[kernels.a]\nsysctl = { "../../etc/x" = 1 }': "cannot hold",
    '[kernels.stock]\n[kernels.pti]\napart = ["ptu"]': 'did you mean "pti"',
    '[kernels.stock]\nimage = "vmlinuz"': "is for a guest",
    'seccomp = "nowhere.json"': "there is no profile",
    'drop_capabilities = ["net_row"]': 'did you mean "net_raw"',
    '[cvmfs]\ncache = "cold"': "uses no repository",
    '[cvmfs]\nrepositories = ["../etc"]': "alice.cern.ch",
}


def campaign(folder, text, top=""):
    return resolve(read_plan(saved(folder, top + BASE + text, "plan.toml"))).campaign


@pytest.mark.parametrize("text", REFUSED)
def test_a_mistake_is_named(tmp_path, text):
    with pytest.raises(InputError, match=REFUSED[text]):
        campaign(tmp_path, text)


def test_every_shipped_setting_says_what_it_protects_against_and_grid_jobs_keep_their_needs():
    profiles = {each.name: each.settings for each in shipped_profiles()}
    assert set(profiles) == {
        "stock",
        "mitigations-off",
        "pti",
        "kspp",
        "grid-hardened",
        "grsecurity",
    }
    assert all(setting.protects for settings in profiles.values() for setting in settings)
    for name in ("user.max_user_namespaces", "nosmt"):
        assert [any(s.name == name for s in profiles[p]) for p in ("kspp", "grid-hardened")] == [
            True,
            False,
        ]


@pytest.mark.parametrize(
    "path",  # the plugins' plan has no workload
    sorted(path for path in CHECKOUT.glob("site-config/*.toml") if path.stem != "plugin"),
    ids=lambda path: path.stem,
)
def test_every_shipped_plan_resolves(path):
    assert all_blocks(resolve(read_plan(path)).campaign)


def test_kernels_take_turns_and_share_their_rounds_over_the_boots(tmp_path):
    made = campaign(tmp_path, "[kernels.stock]\n[kernels.pti]", "boots = 3\n")
    order = [(t.kernel.name, [b.round for b in t.blocks]) for t in turns(made, all_blocks(made))]
    assert order == [(name, [n, n + 1]) for n in (1, 3, 5) for name in ("stock", "pti")]


def test_a_sites_own_profile_is_taken_apart_and_learns_what_its_settings_break(tmp_path):
    own = 'based_on = "pti"\n[sysctl."user.max_user_namespaces=0"]\n[build."CONFIG_X=y"]\n'
    saved(tmp_path, own, "ours.toml")
    kernels = campaign(
        tmp_path, '[kernels.stock]\n[kernels.all]\nprofile = "ours.toml"\napart = true'
    ).kernels
    assert [each.name for each in kernels] == [
        "stock",
        "all",
        "pti=on",
        "user.max_user_namespaces=0",
    ]
    assert "Apptainer" in kernels[-1].settings[-1].breaks


def test_paths_on_cvmfs_name_their_repositories(tmp_path):
    made = campaign(
        tmp_path,
        '[arms.apptainer]\nimage = "/cvmfs/unpacked.cern.ch/el9"\n[cvmfs]\nrepositories = "sft"',
    )
    assert made.cvmfs.repositories == ["sft.cern.ch", "unpacked.cern.ch"]
