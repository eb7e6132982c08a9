"""The ways in which an arm, as it was timed, is not what a site's jobs would get."""

from collections.abc import Iterator

from heptare.core.messages import listed
from heptare.core.spec import HOST_IMAGE
from heptare.inputs.measurements import Note, Origin
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.apptainer import BY_ROOT


def unlike_jobs(origin: Origin) -> Iterator[Note]:
    """Only for the runtimes that real jobs can have."""
    deployable = {name for name, runtime in RUNTIMES.items() if runtime.for_real_jobs}
    arms = [arm for arm in origin.arms if arm["runtime"] in deployable]
    containers = [
        arm for arm in arms if "rootfs" in arm["expect"] and "built_image" not in arm["facts"]
    ]
    if on_host := sorted({arm["arm"] for arm in containers if arm["image"] == HOST_IMAGE}):
        yield Note(
            "host-image",
            f"The figures of {listed(on_host)} are a lower bound for jobs with an image: they ran "
            "on the node's own system, with nothing to mount or unpack.",
            "To include that, name your jobs' image as the arm's image.",
        )
    if by_root := sorted({arm["arm"] for arm in arms if arm["facts"].get("privilege") == BY_ROOT}):
        yield Note(
            "by-root",
            f"Root started {listed(by_root)}. A job's user needs a user namespace or a setuid "
            "starter, and may get its image through FUSE, which costs more.",
            "Run the plan as an ordinary user to time that.",
        )
