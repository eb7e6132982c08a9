"""`plugin render` tries what it deploys, and enforces no arm that stops pilots."""

ENFORCED = '[plugin]\npartitions.grid.enforced = "podman"\n'


def rendered(site, plugin, text, *options, status=0):
    where = ["--output", plugin.folder / "for-pilots", "--installed", plugin.folder]
    return site.heptare(
        "plugin", "render", plugin.plan(text), *where, *options, status=status
    ).stderr


def test_an_arm_that_stops_pilots_is_enforced_only_once_it_is_cured_or_the_site_has_none(
    plugin, apptainer, site
):
    site.env["PATH"] = f"{site.env['PATH']}:{apptainer.parent}"
    said = rendered(site, plugin, f"[arms.podman]\n{ENFORCED}", status=2)
    assert "is enforced, but stops pilots: cannot mount a /proc" in said
    assert "fix: nesting = true; or, if the site has no pilots, put pilots = false" in said
    assert not (plugin.folder / "for-pilots").exists()

    said = rendered(site, plugin, f"pilots = false\n[arms.podman]\n{ENFORCED}")
    assert "In podman: stops pilots" in said
    said = rendered(site, plugin, f"[arms.podman]\nnesting = true\n{ENFORCED}")
    assert "In podman: pilots can nest" in said
    assert "heptare-try" not in (plugin.folder / "for-pilots").read_text()


def test_an_arm_that_pins_its_slots_is_not_deployed(plugin, site):
    said = rendered(site, plugin, f'[arms.podman]\npin = "core"\n{ENFORCED}', status=2)
    assert "the plugins do not pin real jobs" in said


def test_an_enforced_arm_that_was_not_tried_is_warned_of(plugin, site):
    said = rendered(site, plugin, f"[arms.podman]\n{ENFORCED}", "--no-try")
    assert "podman is enforced, and whether pilots can start in it is not known" in said
    (plugin.folder / "for-pilots").unlink()
