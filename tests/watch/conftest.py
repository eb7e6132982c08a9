import json
from datetime import UTC, datetime, timedelta

import pytest

from heptare.watch.history import add_look
from heptare.watch.look import look_of
from support.made_up import MadeUp

FIRST_NIGHT = datetime(2026, 3, 1, 12, tzinfo=UTC)


class Watched:
    """A history of made-up campaigns, one a day from 1 March 2026."""

    def __init__(self, site):
        self.site, self.folder, self.days = site, site.folder / "history", 0
        site.env["TZ"] = "UTC"

    def look(self, times, *, days=1, facts=None, missed=None, slots=1, **settings):
        """`times` has each node's time, or that of each of its arms. `facts` go by node too."""
        blocks = {n: t if isinstance(t, dict) else {"native": t} for n, t in times.items()}
        arms = list(next(iter(blocks.values())))
        made = MadeUp(
            self.site.folder / f"day-{self.days}",
            arms,
            rounds=len(times),
            slots=[slots],
            created=FIRST_NIGHT.isoformat(),
            **settings,
        )
        for number, (node, block) in enumerate(blocks.items(), 1):
            its_facts = (facts or {}).get(node)
            made.attempt([block], host=node, first_round=number, facts=its_facts, slots=slots)
        look = look_of(made.folder, missed or {})
        for _ in range(days):
            look.time = FIRST_NIGHT + timedelta(self.days)
            for visit in look.nodes.values():
                visit.time = look.time
            add_look(self.folder, look)
            self.days += 1

    def heptare(self, *options, status=0):
        return self.site.heptare("watch", "--history", "history", *options, status=status)

    def text(self, status=0):
        return " ".join(self.heptare(status=status).stdout.split())

    def rows(self, status=0):
        document = json.loads(self.heptare("--format", "json", status=status).stdout)
        return {row["node"]: row for row in document["rows"]}

    def states(self, status=0):
        return {node: row["state"] for node, row in self.rows(status).items()}


@pytest.fixture
def watched(site):
    return Watched(site)
