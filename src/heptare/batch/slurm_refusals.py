"""What helps against each of sbatch's refusals. It tells them apart only by their text."""

import os
import re

from heptare.batch.slurm_commands import call
from heptare.core.errors import HeptareError
from heptare.core.messages import listed
from heptare.core.spec import Campaign

# The keys of [slurm], and the variables from which sbatch itself would have taken them.
VARIABLES = {
    "account": "SBATCH_ACCOUNT",
    "qos": "SBATCH_QOS",
    "partition": "SBATCH_PARTITION",
    "reservation": "SBATCH_RESERVATION",
    "constraint": "SBATCH_CONSTRAINT",
    "cluster": "SBATCH_CLUSTERS",
}
ACCOUNTS = "`sacctmgr show associations user=$USER`"
# What sbatch says, the keys that can be to blame, and the fix. The most telling come first.
REFUSALS = [
    (r"configuration source|slurm\.conf", (), "run this on a login node, or set SLURM_CONF"),
    (
        r"unrecognized option|invalid option|requires an argument|Invalid directive|Invalid --"
        r"|mutually exclusive|Invalid (generic resource|license|wckey)",
        (),
        "correct options in [slurm]; `sbatch --help` lists them",
    ),
    (
        r"accounting/QOS policy",
        ("account", "qos"),
        "ask for less with max_job_hours or exclusive = false, or name another qos in [slurm]",
    ),
    (
        r"time limit",
        ("partition", "qos"),
        "lower max_job_hours, or name a partition in [slurm] that allows longer jobs",
    ),
    (
        r"\baccount\b|\bproject\b",
        ("account", "partition"),
        f"set account in [slurm] to one that {ACCOUNTS} lists for the partition",
    ),
    (r"\bqos\b", ("qos", "account"), f"set qos in [slurm] to one that {ACCOUNTS} lists"),
    (
        r"reservation",
        ("reservation", "account"),
        "set reservation in [slurm] to one that `scontrol show reservations` lists for you",
    ),
    (
        r"node name|nodes not in this partition",
        ("partition",),
        "compare the plan's nodes with those that `sinfo --Node` lists for the partition",
    ),
    (
        r"Memory required by task",
        ("partition",),
        'ask for no more than the partition allows, with options = ["--mem=SIZE"] in [slurm]',
    ),
    (
        r"node configuration|can not be satisfied|More processors",
        ("partition",),
        "no node of the partition has all that a job asks for: compare the plan's slots, "
        "memory_mb, nodes and features with `sinfo --Node --format='%N %P %c %m %f'`",
    ),
    (
        r"partition",
        ("partition",),
        "set partition in [slurm] to one that `sinfo` lists, and that you may use",
    ),
    (
        r"\bclusters?\b",
        ("cluster",),
        "set cluster in [slurm] to one that `sacctmgr show clusters` lists",
    ),
]
BY_THE_SITE = "see what your site asks of a job, and put that into [slurm]"


def fix_for(said: str, campaign: Campaign, clusters: list[str]) -> str:
    if re.search("Invalid feature", said):
        return _for_features(campaign, clusters)
    if campaign.kernels and re.search("Access/permission denied", said):
        return (
            "if nodes have to reboot into the plan's kernels, have the admin add you to "
            f"AllowUserBoot in helpers.conf; else {BY_THE_SITE}"
        )
    for pattern, keys, fix in REFUSALS:
        if re.search(pattern, said, re.IGNORECASE):
            return _for_hidden(campaign, keys) or fix
    return _for_hidden(campaign, tuple(VARIABLES)) or BY_THE_SITE


def _for_hidden(campaign: Campaign, keys: tuple[str, ...]) -> str:
    hidden = [
        key
        for key in keys
        if os.environ.get(VARIABLES[key]) and key not in campaign.request.settings
    ]
    if not hidden:
        return ""
    lines = listed(f'{key} = "{os.environ[VARIABLES[key]]}"' for key in hidden)
    names = listed(VARIABLES[key] for key in hidden)
    return f"heptare hides {names} from sbatch, so write {lines} under [slurm] in the plan"


def _for_features(campaign: Campaign, clusters: list[str]) -> str:
    listing = "`sinfo --Node --format='%N %f'`"
    try:
        offered = _features_in(call("sinfo", *clusters, "--all", "--noheader", "--format=%f"))
    except HeptareError:
        return f"compare the features that the plan asks for with {listing}"
    fixes = []
    if kernels := [k for k in campaign.kernels if _features_in(k.feature) - offered]:
        fixes.append(
            f"no node has the feature {listed(kernel.feature for kernel in kernels)}: have nodes "
            "advertise their kernels with `heptare kernel plugins DIR`, or set feature in "
            f"{listed(f'[kernels.{kernel.name}]' for kernel in kernels)} to one that they have"
        )
    request = campaign.request
    asked = {
        "node_types": " ".join(request.node_types),
        "constraint": request.settings.get("constraint", ""),
    }
    for key, expression in asked.items():
        if lacking := sorted(_features_in(expression) - offered):
            fixes.append(
                f"no node has the feature {listed(lacking)}: set {key} in [slurm] to what "
                f"{listing} lists"
            )
    return "; ".join(fixes) or f"ask for features that one node has together: see {listing}"


def _features_in(expression: str) -> set[str]:
    return set(re.findall(r"[^\s&|,()\[\]]+", re.sub(r"\*\d+", "", expression)))
