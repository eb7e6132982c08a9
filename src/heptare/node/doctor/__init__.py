"""What this node can measure, and how to fix what it cannot. It leaves the node as it was."""

from __future__ import annotations

from heptare.node.context import Context
from heptare.node.doctor import htcondor, isolation, noise, plugin, services
from heptare.node.doctor.check import Check


def examine(context: Context) -> list[Check]:
    quiet = list(noise.checks(context))  # before the runtimes make noise of their own
    others = [*services.checks(context.campaign.cvmfs), *plugin.checks(), *htcondor.checks()]
    return [*isolation.checks(context), *quiet, *others]
