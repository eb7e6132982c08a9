"""From what a worker tried in real arms to the report's headline."""

import json

from heptare.report import render
from heptare.report.sections.answer import sentence
from support.site import shell_workload
from support.tables import analyzed


def test_the_headline_names_the_docker_that_stops_pilots_and_its_cure_works(site, docker):
    arms = '[arms.native]\n[arms.docker]\n[arms.cured]\nruntime = "docker"\nnesting = true\n'
    done = site.run(f"rounds = 1\ncontrol = false\n{shell_workload('true')}{arms}")
    result = analyzed(site.out)
    assert "But pilots cannot start in docker (cure: nesting = true)." in sentence(result)
    assert "] nesting = true\n" in done.stdout
    _, plain, cured = json.loads(render(result, "json"))["abilities"]
    assert "nested_apptainer" in set(plain["breaks"]) - {*cured["breaks"], *cured["untried"]}
    assert "see_processes" in cured["buys"]
