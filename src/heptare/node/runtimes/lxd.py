"""LXD or Incus: each copy is an ephemeral container, which is made, used and stopped."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import time

from heptare.core.errors import ArmError
from heptare.core.programs import call, program_env, search_path
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import engine, sandbox, tree
from heptare.node.runtimes.confinement import SYMPTOMS, inner_prefix
from heptare.node.runtimes.launcher import NAME, SLOT, Launcher, Start, Symptom, find_executable
from heptare.node.system import images
from heptare.node.system.removal import FOLDER, Remover
from heptare.node.trial import isolation

START = "start LXD or Incus, run its `init --auto`, and join its group"
NO_IDS = Symptom(r"(?i)idmap|sub[ug]id|uid/gid", "give root a range in /etc/subuid and /etc/subgid")
# The daemon runs a command only in a container that has an init, and passes its status on.
SCRIPT = """client=$1 image=$2 name=$3 settings=$4 options=$5
shift 5
eval '"$client" launch --quiet --ephemeral --no-profiles "$image" "$name"' "$options" \\
    <"$settings" || exit
"$client" exec --force-noninteractive "$name" -- "$@"
status=$?
"$client" stop --force "$name" && exit $status"""
# Its containers' files belong to IDs that only the daemon has.
CLEAR = """client=$1 image=$2 name=$3 folder=$4 stopwatch=$5
init="raw.lxc=lxc.init.cmd = /.init idle"
"$client" init "$image" "$name" -c security.privileged=true -c "$init" &&
    "$client" config device add "$name" init disk "source=$stopwatch" path=/.init readonly=true &&
    "$client" config device add "$name" left disk "source=$folder" path=/.left &&
    "$client" start "$name" && "$client" exec "$name" -- /.init clear /.left
"$client" delete --force "$name"
"""


def prepare(arm: Arm, context: Context) -> Launcher:
    usual = "incus" if shutil.which("incus", path=search_path()) else "lxc"
    program = find_executable(arm.executable or usual, "install Incus or LXD")
    private = str(context.scratch.path / "lxd")
    env = {**program_env("LXD_DIR", "INCUS_DIR"), "LXD_CONF": private, "INCUS_CONF": private}
    daemon = engine.Engine([program], env)
    server = json.loads(call([program, "query", "/1.0"], env, START))["environment"]
    devices = json.loads(call([program, "query", "/1.0/profiles/default"], env, START))["devices"]
    disks = {name: device for name, device in devices.items() if device.get("path") == "/"}
    if not disks:
        raise ArmError("the daemon's default profile has no root disk", START)
    ours = [f"heptare-{context.campaign.id}", "--format=csv"]
    context.scratch.remember(daemon.sweep(["list", *ours, "--columns=n"], ["delete", "--force"]))
    context.scratch.remember(
        daemon.sweep(["image", "list", *ours, "--columns=l"], ["image", "delete"], last=True)
    )
    root = sandbox.root_of(arm, context)
    image = _imported(daemon, context, root)
    options = shlex.join(arm.options)
    launch = ["sh", "-c", SCRIPT, "-", program, image, NAME, f"{SLOT}.yaml", options]
    clear = ["sh", "-c", CLEAR, "-", program, image, f"{context.scratch.name}-clear", FOLDER]
    context.scratch.remember_remover(Remover([*clear, str(context.stopwatch)], env))
    facts = {
        "version": f"{server['server']} {server['server_version']}",
        "privilege": "root daemon",
        "storage": server["storage"],
        "image_version": images.image_version(arm.image),
    }
    return Launcher(
        arm,
        [*launch, *inner_prefix(arm, context)],
        env,
        isolation.SANDBOX,
        stdin=True,
        symptoms=(NO_IDS, *SYMPTOMS),
        facts=facts,
        has_daemon=True,
        lay_out=lambda start: _lay_out(root, disks, str(context.stopwatch), start),
    )


def _imported(daemon: engine.Engine, context: Context, root: tree.Root) -> str:
    folder = images.new_path(context)
    tree.make_tree(root, folder / "rootfs")
    name = f"{context.scratch.name}-{folder.name}"
    metadata = {"architecture": os.uname().machine, "creation_date": int(time.time())}
    (folder / "metadata.yaml").write_text(json.dumps({**metadata, "properties": {"name": name}}))
    daemon.call("image", "import", str(images.packed(context, str(folder))), f"--alias={name}")
    return name


def _lay_out(root: tree.Root, disks: dict[str, object], stopwatch: str, start: Start) -> None:
    binds = [(*pair, "true") for pair in [*root.binds, (stopwatch, "/.init")]]
    binds += [(str(start.slot), str(start.slot), "false")]
    devices = {
        f"bind{number}": {"type": "disk", "source": path, "path": inside, "readonly": read_only}
        for number, (path, inside, read_only) in enumerate(binds)
    }
    config = {"raw.lxc": "lxc.init.cmd = /.init idle"}
    settings = {"config": config, "devices": {**disks, **devices}}
    start.slot.with_suffix(".yaml").write_text(json.dumps(settings))  # JSON is YAML too.
