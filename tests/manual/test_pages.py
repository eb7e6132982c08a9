"""The manual's links lead somewhere, and it names all that a plan may hold."""

import re

import pytest

from heptare.plan import model, profiles
from support.site import CHECKOUT

INDEX = CHECKOUT / "docs/README.md"
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    targets = re.findall(r"\]\(([^)]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_index_names_every_page():
    pages = {page.name for page in CHECKOUT.glob("docs/*.md")}
    assert pages - set(links(INDEX)) == {INDEX.name}


def test_every_key_of_a_plan_or_a_profile_is_in_the_manual():
    tables = [
        table
        for table in (*vars(model).values(), *vars(profiles).values())
        if isinstance(table, type) and issubclass(table, model.Table)
    ]
    keys = {key for table in tables for key in table.model_fields}
    assert "budget_pct" in keys
    code = re.findall(r"(?s)```.*?```|`[^`]+`", "\n".join(page.read_text() for page in PAGES))
    assert keys - set(re.findall(r"\w+", " ".join(code))) == set()
