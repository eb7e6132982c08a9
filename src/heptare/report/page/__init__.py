"""The one page that holds the answer. The terminal, the PDF and the HTML all show this model."""

from dataclasses import dataclass

from heptare.analysis.result import Result
from heptare.report.page import account, recommendation, slot_advice
from heptare.report.page.caveats import Caveat, alarms, caveats
from heptare.report.page.choices import Choice, choices_in, control_in

DEFAULT_TITLE = "What job isolation costs"
MAX_CHOICES = 16


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    site: str
    date: str
    alarms: list[str]  # These cast doubt on every figure.
    recommendation: str  # in a few words
    reasons: str  # every verdict, with the job and the budget that it is about
    pilots: str  # where they cannot start, or ""
    pilots_with_cures: str  # the same, for the admin
    slots: str  # how many jobs a node should run at once, or ""
    choices: list[Choice]
    left_out: int  # further choices, for which a page has no room
    control: Choice | None
    legend: str  # what the choices are compared with
    caveats: list[Caveat]  # the gravest first
    method: list[str]

    @property
    def byline(self) -> str:
        return " \u00b7 ".join(filter(None, [self.site, self.date]))


def page_of(result: Result) -> Page:
    every, control = choices_in(result), control_in(result)
    best = recommendation.best_of(every)
    kept = sorted(every, key=lambda choice: choice not in best)[:MAX_CHOICES]
    design = result.comparison.design
    return Page(
        title=design.title or DEFAULT_TITLE,
        site=design.site,
        date=account.date(result),
        alarms=alarms(result),
        recommendation=recommendation.in_short(every, result),
        reasons=recommendation.reasons(every, result),
        pilots=recommendation.pilots(result, with_causes=False),
        pilots_with_cures=recommendation.pilots(result, with_causes=True),
        slots=slot_advice.sentence(result),
        choices=[choice for choice in every if choice in kept],
        left_out=len(every) - len(kept),
        control=control,
        legend=account.legend(every, result),
        caveats=caveats(every, result),
        method=account.method(control, result),
    )
