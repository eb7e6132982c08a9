"""An installed heptare hands out what a checkout does."""

from support.site import CHECKOUT, Site


def test_from_a_wheel_init_lists_and_writes_plans_and_macros(wheel_venv, site):
    installed = Site(site.folder, [wheel_venv / "bin/heptare"])
    choices = [each.heptare("init", "--from").stdout for each in (installed, site)]
    assert choices[0] == choices[1]
    for name in ("full-study", "userland", "overhead.C"):
        installed.heptare("init", "--from", name)
    for shipped in ("site-config/full-study.toml", "analysis/cells.h", "analysis/draw.h"):
        original = CHECKOUT / shipped
        assert (site.folder / original.name).read_bytes() == original.read_bytes()
    assert (site.folder / "containers/el9.def").is_file()
    said = installed.heptare("run", "userland.toml", "--dry-run").stdout
    assert said.startswith("8 rounds")
