"""A real job's pilot can start Apptainer in the arms that have `nesting`."""

from support.images import small_root
from support.site import toml


def test_a_real_job_starts_apptainer_in_each_arm_with_nesting(plugin, apptainer, user):
    arms = f"[arms.apptainer]\nexecutable = {toml(str(apptainer))}\nnesting = true\n"
    arms += "[arms.podman]\nnesting = true\n"
    image = small_root(plugin.folder / "payload", "cat")
    binds = [str(apptainer.parent.parent), str(image)]
    plugin.render(f"{arms}[plugin]\nread_only_binds = {toml(binds)}\n")
    pilot = 'test -c /dev/fuse && "$0" exec --contain --ipc --pid --pwd / "$1" cat /etc/marker'
    for arm in ("apptainer", "podman"):
        done = user.run(plugin.launcher, plugin.arms, arm, "sh", "-c", pilot, apptainer, image)
        assert done.stdout == "small image\n"
