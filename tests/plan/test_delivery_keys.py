import pytest

from heptare.core.errors import InputError
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.tables import saved


def first_arm(folder, text):
    plan = saved(folder, f'[workload]\nname = "load"\n{text}', "plan.toml")
    return resolve(read_plan(plan)).campaign.arms[0]


def test_software_from_another_folder_is_bound_and_so_verified(tmp_path):
    arm = first_arm(tmp_path, '[arms.podman]\nsoftware_from = "copies"')
    assert (arm.delivery, arm.software_from) == ("bound", str(tmp_path / "copies"))
    assert not arm.holds_software


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[arms.native]\ndelivery = "bound"', "use a runtime of: apptainer, docker, podman"),
        ('[arms.apptainer]\ndelivery = "sif-fuze"', 'did you mean "sif-fuse"'),
        ('[arms.docker]\ndelivery = "vfs"', 'unknown: "vfs"'),
        ('[arms.podman]\ndelivery = "vfs"\nsoftware_from = "/x"', "software that is bound"),
        ('[arms.apptainer]\ndelivery = "sif"\nengine = "podman"', "cannot be combined"),
    ],
)
def test_a_delivery_that_the_arm_cannot_have_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        first_arm(tmp_path, text)
