"""What a worker's HTCondor is set to, and what the job wrapper needs it to be set to."""

from __future__ import annotations

import re
from dataclasses import dataclass

from heptare.core.errors import ArmError
from heptare.core.programs import call, program_env

WRAPPER = "heptare-job-wrapper"
RULE_SETTING = "HEPTARE_RULE"
SITE_WRAPPER_SETTING = "HEPTARE_SITE_WRAPPER"
HEALTH_JOB = "HEPTARE_HEALTH"
PAUSE_S = 600  # for each time that the job has been started
STARTER_ERROR = 1007  # a VacateReasonCode

# Terms of START, each under the jobs that it turns away.
USUAL_TERMS = {
    "jobs whose arm is broken": "HeptareCanStart =!= false",
    # Older releases count a starter's error as the shadow's. The startd asks again when the job is
    # about to run, with one more start counted, so only an idle job is turned away.
    "a job that has just failed to start here": (
        "(TARGET.JobStatus == 1"
        f" && (TARGET.VacateReasonCode == {STARTER_ERROR} || TARGET.NumShadowExceptions > 0)"
        " && splitSlotName(TARGET.LastRemoteHost)[1] == splitSlotName(Name)[1]"
        f" && time() - TARGET.JobCurrentStartExecutingDate < {PAUSE_S} * TARGET.NumShadowStarts)"
        " =!= true"
    ),
    # Docker's containers do not pass the wrapper.
    "Docker jobs that name an arm": (
        "(TARGET.HeptareIsolate =?= undefined"
        " || (TARGET.WantDocker || (TARGET.WantDockerImage && MY.HasDocker)) =!= true)"
    ),
}
# The starter runs the programs that these attributes of a job name, and not through the wrapper.
OWN_COMMANDS = ("PreCmd", "PostCmd", "ToolDaemonCmd", "TransferPlugins")
# Such a value could be an expression that is undefined at the match, and a program's name by the
# time that the starter looks. unresolved() tells whether the job has the attribute at all. But it
# leaves MY and TARGET wrong for the rest of its expression. So each use is an attribute of the
# slot. START reads that through eval(), since the negotiator would inline a plain reference.
ENFORCING_ATTRIBUTES = {
    f"HeptareLacks{name}": f"unresolved(TARGET.{name}) =?= undefined" for name in OWN_COMMANDS
}
ENFORCING_TERMS = {
    **{
        name: f'eval(ifThenElse(TARGET.{name} =?= undefined, "HeptareLacks{name}", "false"))'
        for name in OWN_COMMANDS
    },
    "containers of their own": " && ".join(
        f"TARGET.{name} =!= true"
        for name in (
            "WantDocker",
            "WantContainer",
            "WantDockerImage",
            "WantSIF",
            "WantSandboxImage",
        )
    ),
    "the vm universe": "TARGET.JobUniverse =!= 13",
    "interactive jobs": "TARGET.InteractiveJob =!= true",
}
ENFORCING_SETTINGS = {
    "DOCKER": "",
    "VM_TYPE": "",
    "ENABLE_SSH_TO_JOB": "false",  # Its set-up script runs in the job's environment.
    "SINGULARITY_RUN_TEST_BEFORE_JOB": "false",  # The test runs scripts of the image's.
    "STARTER_ALLOW_JOB_PRE_AND_POST_CMD": "false",  # Only newer releases know it.
}
# What holds where HTCondor's configuration has no value, in the release that allows most.
UNSET = {name: "true" if value else "" for name, value in ENFORCING_SETTINGS.items()}


@dataclass(frozen=True)
class Rule:
    """A file that is the worker's USER_JOB_WRAPPER. plugins/htcondor/ads.c reads it."""

    program: str
    arms: str
    partition: str = ""
    enforced: bool = False
    site_wrapper: str = ""

    def __str__(self) -> str:
        return (
            f"#!{self.program} --rule\n"
            "# Written by `heptare plugin render`. Change the plan, and not this file.\n"
            f'Arms = "{self.arms}"\n'
            f'Partition = "{self.partition}"\n'
            f"Enforce = {str(self.enforced).lower()}\n"
            f'SiteWrapper = "{self.site_wrapper}"\n'
        )


def read_rule(path: str) -> Rule | None:
    """Returns None for a file that is no rule, such as a wrapper of the site's own."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read(4096)
    except OSError:
        return None
    if not (found := re.match(rf"#!(\S+/{WRAPPER}) --rule\n", text)):
        return None
    values = dict(re.findall(r'(?m)^(\w+) = "?(.*?)"?$', text))
    return Rule(
        program=found[1],
        arms=values.get("Arms", ""),
        partition=values.get("Partition", ""),
        enforced=values.get("Enforce") == "true",
        site_wrapper=values.get("SiteWrapper", ""),
    )


def setting(name: str, daemon: str) -> str:
    """As that daemon would read it from the files. Empty if unset, or if there is no HTCondor."""
    return _ask("-subsystem", daemon, name)


def start_expressions() -> list[str]:
    """START, and those that single slots or types of slots have in its place."""
    lines = _ask("-subsystem", "STARTD", "-dump", "-expand", "START")
    of_slots = re.findall(r"(?im)^(?:STARTD\.)?SLOT\w+_START = (.+)", lines)
    return [setting("START", "STARTD"), *of_slots]


def _ask(*words: str) -> str:
    try:
        return call(["condor_config_val", *words], program_env("CONDOR_CONFIG"), "")
    except ArmError:
        return ""
