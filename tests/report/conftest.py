import pytest

from support.site import Site, shell_workload, wrapper_arm
from support.tables import AWKWARD_ARM


@pytest.fixture(scope="package")
def real_campaign(tmp_path_factory):
    """Its noisy arm makes it run further rounds, and one trial of that arm fails."""
    site = Site(tmp_path_factory.mktemp("real"))
    count = f"echo >> {site.folder}/n; n=$(wc -l < {site.folder}/n)"
    # The workload runs ten times in the first three rounds, and once in the next warm-up.
    runs = site.write("runs", "")
    once = f"[ $(wc -l < {runs}) -lt 14 ] || ! mkdir {site.folder}/failed"
    # The noise must reach the workload's own time, since the rounds go by the projection.
    noisy = wrapper_arm("noisy", f'{count}; sleep 0.0$((n * n % 7)); MORE=$((3 * n)) "$@"; {once}')
    top = "slots = [1, 2]\nrounds = { min = 3, max = 6 }\nprecision_pct = 1\njob_hours = 6\n"
    arms = "[arms.native]\n" + wrapper_arm(AWKWARD_ARM, 'exec "$@"') + noisy
    job = shell_workload(f'[ -z "$MORE" ] || echo >> {runs}; sleep 0.$((11 + ${{MORE:-0}}))')
    site.run(top + job + arms, status=1)
    return site.out
