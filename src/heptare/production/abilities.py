"""Tries what works in an arm that is about to be deployed, and refuses one that stops pilots."""

import contextlib
import os
import pwd
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

from heptare.core.abilities import FAILS
from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.core.programs import Account
from heptare.core.record_types import Attempt
from heptare.node.abilities import summary
from heptare.node.abilities.tries import Tries, mounted_repository
from heptare.node.context import stopwatch_program
from heptare.plan.profiles import hazards
from heptare.plan.read import PlanFile

PLACES = ("/tmp", "/var/tmp", "/dev/shm")
NO_PILOTS = "if the site has no pilots, put pilots = false at the top of the plan"


@contextlib.contextmanager
def tries_for(account: Account) -> Iterator[Tries]:
    """The stopwatch lies where a job's account may run it."""
    usable = [p for p in PLACES if os.path.isdir(p) and not os.statvfs(p).f_flag & os.ST_NOEXEC]
    if not usable:
        raise HeptareError(
            f"the arms cannot be tried, since no program may run in {', '.join(PLACES)}",
            "render on another worker, or with --no-try",
        )
    with tempfile.TemporaryDirectory(prefix="heptare-try-", dir=usable[0]) as folder:
        stopwatch = Path(folder, "stopwatch")
        stopwatch.write_bytes(stopwatch_program())
        for path in (stopwatch, stopwatch.parent):
            path.chmod(0o755)
        yield Tries(
            stopwatch=stopwatch,
            campaign_id=secrets.token_hex(4),
            hazards=hazards(),
            software={},
            home=pwd.getpwuid(account["user"]).pw_dir,
            repository=mounted_repository("/cvmfs"),
            expects_repository=True,
            account=account,
        )


def check_pilots(file: PlanFile, arm: str, attempts: list[Attempt] | None) -> None:
    """For an enforced arm, from which no pilot can opt out. With None, it has not been tried."""
    if not file.plan.pilots:
        return
    unknown = f"warning: {arm} is enforced, and whether pilots can start in it is not known"
    if attempts is None:
        say(f"{unknown}\n  fix: render on one worker without --no-try, before you deploy the file")
        return
    stopping = summary.among(attempts, summary.PILOTS_NEEDS, FAILS)
    if by_arm := [attempt for attempt in stopping if not attempt["blame"]]:
        cause = f"is enforced, but stops pilots: {by_arm[0]['detail']}"
        raise file.error(["arms", arm], cause, f"{summary.cures(by_arm)}; or, {NO_PILOTS}")
    if stopping:
        cause = summary.why_pilots_stop(stopping)
        say(f"{unknown}: {cause} stops them in any arm\n  fix: {summary.cures(stopping)}")
    elif reason := summary.why_nesting_is_unknown(attempts):
        say(f"{unknown}: {reason}\n  fix: render on a worker where pilots run")
