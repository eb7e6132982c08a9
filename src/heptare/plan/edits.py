"""Whether a campaign's plan.toml still says what the campaign runs.

Workers read campaign.json, so an edit of that copy can take no effect.
"""

import shlex
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heptare.core.errors import InputError
from heptare.core.messages import listed
from heptare.core.spec import Campaign
from heptare.core.stored import GZIP_ERRORS, open_stored, stored
from heptare.plan.migration import edited_keys
from heptare.plan.text import decoded

PLAN_COPY = "plan.toml"
HEADING_KEYS = ("title", "site")  # These only head the report, so an edit of them is welcome.


def stored_plan(folder: Path) -> bytes | None:
    if not (path := stored(folder / PLAN_COPY)):
        return None
    with open_stored(path) as file:
        return file.read()


def plan_edit(folder: Path, campaign: Campaign) -> InputError | None:
    """What was edited and the way on, if anything was. Comments and layout do not count."""
    try:
        if (content := stored_plan(folder)) is None:
            return None
        now = tomllib.loads(decoded(content))
    except PermissionError:
        return None
    except (ValueError, RecursionError, *GZIP_ERRORS):
        keys = ["it is no longer TOML"]
    else:
        if campaign.plan_text is None:
            keys = edited_keys(now, campaign, folder)
        else:
            keys = list(_changed_keys(tomllib.loads(campaign.plan_text), now))
    if not keys:
        return None
    copy = shlex.quote(str(stored(folder / PLAN_COPY)))
    return InputError(
        f"{folder / PLAN_COPY} was edited ({listed(keys)}), and a campaign keeps the plan that it "
        "began with",
        f"move the edited plan out with `mv {copy} edited.toml`; then run that as a new campaign, "
        "or go on with this one as it was (`resume --rounds` adds rounds)",
    )


def check_unedited(folder: Path, campaign: Campaign) -> None:
    if edit := plan_edit(folder, campaign):
        raise edit


def _changed_keys(old: dict[str, Any], new: dict[str, Any], table: str = "") -> Iterator[str]:
    reordered = old.keys() == new.keys() and list(old) != list(new)
    if reordered and table in ("arms.", "kernels."):  # The first is the one to compare with.
        yield f"the order of {table[:-1]}"
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _changed_keys(before, after, f"{table}{key}.")
        elif before != after and table + key not in HEADING_KEYS:
            yield table + key
