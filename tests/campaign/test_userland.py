"""site-config/userland.toml, with a small job and a small image in place of EL9."""

from heptare.core.shipped import shipped
from support.images import small_root
from support.site import shell_workload
from support.tables import analyzed, only

PLAN = shipped("site-config/userland.toml").read_text()
# Only the image has this file, so there the job takes three times as long.
JOB = """n=60000; [ -e /etc/marker ] && n=180000
while [ $n -gt 0 ]; do n=$((n - 1)); done; echo same"""


def test_a_userlands_cost_is_told_apart_from_that_of_isolation(apptainer, podman, site):
    small_root(site.folder / "el9", "sh")
    arms = PLAN[PLAN.index("[arms.") :]
    site.run(f"rounds = 3\ncontrol = false\n{shell_workload(JOB, output='-')}{arms}")

    def against(baseline, arm):
        row = only(analyzed(site.out, baseline=baseline).table, arm=arm, metric="cpu_s")
        assert row.pairs == 3
        assert row.ci_low_pct < row.overhead_pct < row.ci_high_pct
        return row.overhead_pct

    assert against("apptainer", "apptainer-el9") > 100
    assert abs(against("native", "apptainer")) < 50
    assert abs(against("apptainer-el9", "podman-el9")) < 50
    notes = analyzed(site.out, baseline="apptainer").notes
    said = {note.text.split()[0]: note.text for note in notes if note.kind == "other-image"}
    assert said["apptainer-el9"].endswith("the userland alone.")
    assert said["podman-el9"].endswith("isolation and userland together.")
