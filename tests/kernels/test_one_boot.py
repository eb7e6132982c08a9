"""What the helper does to a node's files, in a made-up tree of them."""

import subprocess

import pytest

from heptare.core.errors import HeptareError
from heptare.node.system import kernel_once
from support.tables import saved

OWN = "root=UUID=1  ro pti=on init_on_alloc=0 lockdown=confidentiality $tuned_params"
ENTRY = "title Linux\nlinux /vmlinuz-5.14\noptions {}\ngrub_users $grub_users\n"
WORDS = ["pti=on", "init_on_alloc=1", "slab_nomerge", "lockdown=integrity"]
# As update-grub does, it reads the settings and then the folder, and puts the default's last.
UPDATE_GRUB = """#!/bin/sh
cd "$(dirname "$0")/.." && [ ! -e broken ] || exit 1
for file in etc/default/grub etc/default/grub.d/*.cfg; do [ ! -e "$file" ] || . "./$file"; done
echo "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT" > boot/grub.cfg
"""


def boot(root, number, line):
    saved(root, f"{line}\n", "proc/cmdline")
    saved(root, f"{number:08}-0000\n", "proc/sys/kernel/random/boot_id")


def options(entry):
    return entry.read_text().partition("options ")[2].partition("\n")[0]


def files(root):
    found = (path for folder in ("boot", "etc") for path in (root / folder).rglob("*"))
    return {path: (path.read_bytes(), path.stat().st_mode) for path in found if path.is_file()}


@pytest.fixture
def entry(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    boot(tmp_path, 1, OWN)
    saved(tmp_path, ENTRY.format("ro rescue -- single"), "boot/loader/entries/rescue.conf")
    (path := saved(tmp_path, ENTRY.format(OWN), "boot/loader/entries/el9.conf")).chmod(0o600)
    return path


def test_each_entry_gets_what_it_lacks_and_keeps_every_word_of_its_own(tmp_path, entry):
    kernel_once.set_next_boot(tmp_path, "kernel_x", WORDS)
    begin, end = "heptare.begin=kernel_x", "heptare.end=00000001"
    assert options(entry) == f"{OWN} {begin} init_on_alloc=1 slab_nomerge {end}"
    rescue = options(entry.with_name("rescue.conf"))
    assert rescue == f"ro rescue {begin} {' '.join(WORDS)} {end} -- single"


def test_after_two_profiles_every_file_is_as_it_was(tmp_path, entry):
    before = files(tmp_path)
    kernel_once.set_next_boot(tmp_path, "kernel_x", WORDS)
    boot(tmp_path, 2, options(entry))
    kernel_once.set_next_boot(tmp_path, "kernel_y", ["slab_nomerge"])
    assert options(entry) == f"{OWN} heptare.begin=kernel_y slab_nomerge heptare.end=00000002"
    kernel_once.take_back(tmp_path)
    assert files(tmp_path) == before


def test_a_change_lasts_until_its_boot_and_no_longer(tmp_path, entry):
    kernel_once.set_next_boot(tmp_path, "kernel_x", WORDS)
    kernel_once.take_back(tmp_path, only_used=True)  # slurmd is restarted before the reboot.
    boot(tmp_path, 2, options(entry))
    assert kernel_once.asked_feature(tmp_path) == "kernel_x"
    kernel_once.take_back(tmp_path, only_used=True)
    assert options(entry) == OWN


def test_an_admins_edit_and_a_new_kernel_keep_all_but_the_profile(tmp_path, entry):
    kernel_once.set_next_boot(tmp_path, "kernel_x", WORDS)
    edited = f"{options(entry).replace(' ro ', ' ').replace(' slab_nomerge', '')} slab_nomerge"
    entry.write_text(ENTRY.format(edited))
    new = saved(tmp_path, ENTRY.format(edited), "boot/loader/entries/new.conf")
    for_later = saved(tmp_path, f"{edited}\n", "etc/kernel/cmdline")
    kernel_once.take_back(tmp_path)
    lines = {options(entry), options(new), for_later.read_text().strip()}
    assert lines == {f"{OWN.replace(' ro ', ' ')} slab_nomerge"}


@pytest.fixture
def menu(tmp_path, monkeypatch):
    saved(tmp_path, UPDATE_GRUB, "bin/update-grub").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    saved(tmp_path, 'GRUB_CMDLINE_LINUX="pti=on"\n', "etc/default/grub")
    saved(tmp_path, 'GRUB_CMDLINE_LINUX_DEFAULT="init_on_alloc=0"\n', "etc/default/grub.d/site.cfg")
    path = saved(tmp_path, "", "boot/grub.cfg")
    subprocess.run(["update-grub"], check=True)
    boot(tmp_path, 1, path.read_text())
    return path


def test_update_grub_puts_the_profile_last_and_a_failed_undo_is_tried_again(tmp_path, menu):
    before = files(tmp_path)
    kernel_once.set_next_boot(tmp_path, "kernel_x", WORDS[:2])
    added = "heptare.begin=kernel_x init_on_alloc=1 heptare.end=00000001"
    assert menu.read_text() == f"pti=on init_on_alloc=0 {added}\n"
    boot(tmp_path, 2, menu.read_text())
    broken = saved(tmp_path, "", "broken")
    with pytest.raises(HeptareError, match="update-grub failed"):
        kernel_once.take_back(tmp_path, only_used=True)
    broken.unlink()
    kernel_once.take_back(tmp_path, only_used=True)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "own", "wanted", "then"),
    [
        ("kernel.yama.ptrace_scope", 2, 1, 2),
        ("kernel.yama.ptrace_scope", 0, 1, 1),
        ("kernel.perf_event_paranoid", -1, 3, 3),
        ("user.max_net_namespaces", 0, 100, 0),
        ("user.max_net_namespaces", 500, 0, 0),
        ("kernel.unprivileged_bpf_disabled", 1, 2, 1),
        ("fs.suid_dumpable", 0, 2, 0),
        ("kernel.oops_limit", 0, 1, 1),
        ("site.level", 5, 4, 5),
        ("vm.swappiness", 60, 10, 10),
    ],
)
def test_a_sysctl_is_never_lowered(tmp_path, name, own, wanted, then):
    path = saved(tmp_path, f"{own}\n", f"proc/sys/{name.replace('.', '/')}")
    kernel_once.raise_sysctls(tmp_path, [f"-{name} = {wanted}", "-no.such = 1"], {"site.level"})
    assert int(path.read_text()) == then
