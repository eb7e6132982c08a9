"""What every VM that comes from a template must show, whatever the hypervisor."""

import hashlib
from datetime import datetime

from support.images import small_root
from support.site import shell_workload

PROGRAMS = ("sh", "cat", "cksum", "date", "head", "sleep")
SUMS = {
    "boot_id": "cat /proc/sys/kernel/random/boot_id",
    "name": "cat /proc/sys/kernel/hostname",
    "machine_id": "cat /etc/machine-id",
    "random": "head -c 32 /dev/urandom",
    "stack": "cat /proc/self/maps",
}
PLACES = "/var/tmp/seen /dev/shm/seen /tmp/seen seen"
# Each copy writes everywhere, gives the others time to do so too, and must find only its own word.
SCRIPT = f"""set -e
say() {{ echo "$1 $2" >>"$HEPTARE_METRICS"; }}
say clock "$(date +%s)"
{"; ".join(f"say {name} $({command} | cksum)" for name, command in SUMS.items())}
for file in {PLACES}; do echo mine >>$file; done
sleep 1
cat {PLACES} /etc/marker
"""
OWN_WORDS_ALONE = hashlib.sha256(b"mine\n" * 4 + b"small image\n").hexdigest()
LEEWAY_S = 4  # for the whole seconds of `date`, and the worker's clean-up
METRICS = "".join(f'metrics.{n} = {{ unit = "1", better = "lower" }}\n' for n in [*SUMS, "clock"])


def telling_workload(site):
    """It needs the image "root", which this makes."""
    small_root(site.folder / "root", *PROGRAMS)
    return shell_workload(SCRIPT, output="-", memory_mb=50) + METRICS


def assert_unlike(trials):
    for name in SUMS:
        seen = [value for trial in trials for value in trial["metrics"][name]["values"]]
        assert len(set(seen)) == len(seen) > 1, name
    # A clock that still showed the template's time would be behind the end of the trial before.
    ended_before = 0
    if len(trials) == 1:  # There is none before it, so its own start is estimated.
        longest_s = max(trials[0]["metrics"]["wall_s"]["values"])
        ended_before = datetime.fromisoformat(trials[0]["time"]).timestamp() - longest_s - LEEWAY_S
    for trial in trials:
        assert trial["checksums"] == [OWN_WORDS_ALONE] * trial["slots"]
        ended = datetime.fromisoformat(trial["time"]).timestamp()
        for clock in trial["metrics"]["clock"]["values"]:
            assert ended_before <= clock < ended
        ended_before = int(ended)  # `date` gives whole seconds.
