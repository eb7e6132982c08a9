"""The plan's title and site. They change no figure, so they may be written after the campaign."""

import tomllib
from pathlib import Path

from heptare.core.redaction import REDACTOR
from heptare.core.spec import Campaign
from heptare.core.stored import GZIP_ERRORS
from heptare.plan.edits import HEADING_KEYS, stored_plan
from heptare.plan.text import decoded


def title_and_site(folder: Path, campaign: Campaign) -> tuple[str, str]:
    """Reads the campaign's plan.toml, or where that fails the plan that it began with."""
    try:
        content = stored_plan(folder)
        plan = tomllib.loads(decoded(content) if content else campaign.plan_text or "")
    except (PermissionError, ValueError, RecursionError, *GZIP_ERRORS):
        plan = tomllib.loads(campaign.plan_text or "")
    title, site = (REDACTOR.text(str(plan.get(key, ""))) for key in HEADING_KEYS)
    return title, site
