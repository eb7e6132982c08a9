"""Xen: one PV domain for each copy, which dom0's xl boots or restores from a template."""

from __future__ import annotations

import os
import re
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox
from heptare.node.runtimes.launcher import NAME, Launcher, Start, Symptom, find_executable
from heptare.node.system.files import read_text
from heptare.node.system.scratch import Sweep
from heptare.node.vm import disks, guest, templates

STARTS = ("boot", "restore", "clone")  # The last two are the same: xl copies all the memory.
CONFIGURATION, STATE, MESSAGES = "domain.cfg", "state", "messages"
INSTALL = "install Xen's tools (xen-utils on Debian)"
DAEMONS = "start Xen's daemons (the service xen or xencommons)"
SYMPTOMS = (
    Symptom("has no console", DAEMONS),
    Symptom("(?i)parse config|config parsing", "make each option a line as in xl.cfg(5)"),
    Symptom("(?i)(free|allocate).* memory", "lower its memory_mb, or Xen's dom0_mem"),
    Symptom("unable to add disk", "load the modules xen-blkback and loop in dom0"),
    Symptom("xc_dom_", "name a guest_kernel with CONFIG_XEN_PV, or add the option type = 'pvh'"),
)
# With -F, xl stays until it has removed the domain that ended. `xl console` takes no input from a
# pipe, so the console's terminal is joined directly. The end of our input ends the domain.
# xl's first error is said again at the end, since its later ones are about cleaning up.
SCRIPT = f"""xl=$1 name=$2
shift 2
destroy() {{
    trap '' HUP INT TERM
    kill $monitor $relays 2>&-
    "$xl" destroy "$name"
    exit 1
}}
trap destroy HUP INT TERM
exec 3<&0
"$xl" "$@" >{MESSAGES} 2>&1 3<&- &
monitor=$!
while read -r line; do
    case $line in
    "Waiting for domain $name (domid "*)
        id=${{line#*"(domid "}}
        console=$(xenstore-read "/local/domain/${{id%%)*}}/console/tty")
        [ -c "$console" ] || {{ echo "error: the domain has no console" >&2; destroy; }}
        cat <"$console" 2>/dev/null &
        relays=$!
        {{ while read -r line; do printf '%s\\n' "$line"; done >"$console" 2>&-; kill $$; }} <&3 &
        relays="$relays $!"
        continue;;
    *error*) cause=${{cause:-$line}}
    esac
    printf '%s\\n' "$line" >&2
done <{MESSAGES}
wait $monitor
status=$?
kill $relays 2>&-
[ $status = 0 ] || printf '%s\\n' "$cause" >&2
exit $status"""
# Xen's own script takes one lock for the whole node, and leaves every disk in dom0's page cache.
BLOCK_SCRIPT = f"""#!/bin/sh -e
at=$XENBUS_PATH
[ "$1" = add ] || exec losetup --detach "$(xenstore-read "$at/node")"
file=$(xenstore-read -R "$at/params")
node=$(losetup --find --show "$file")
case $file in */{disks.WORK_DISK}) losetup --direct-io=on "$node" 2>/dev/null || :; esac
exec xenstore-write "$at/node" "$node" "$at/physical-device" "$(stat -c %t:%T "$node")" \\
    "$at/physical-device-path" "$node" "$at/hotplug-status" connected
"""
NAMES = 'all=$("$0" list) && echo "$all" | sed -n "s/^\\($1[^ ]*\\).*/\\1/p"'


@dataclass(frozen=True)
class _Domain:
    xl: str
    machine: guest.Machine
    initrd: Path
    system: Path
    block_script: Path
    options: list[str]

    def lay_out(self, folder: Path, name: str) -> None:
        """A later line overrides an earlier one, and no option may keep a domain from its end."""
        drives = [("xvda", "ro", self.system), ("xvdb", "rw", folder / disks.WORK_DISK)]
        specs = [
            f"script={self.block_script},format=raw,vdev={device},access={access},target={file}"
            for device, access, file in drives
        ]
        lines = [
            'type = "pv"',
            f"kernel = {_quoted(self.machine.quickest)}",
            f"ramdisk = {_quoted(self.initrd)}",
            f"cmdline = {_quoted(' '.join(['console=hvc0 quiet panic=-1', *guest.QUICKLY]))}",
            f"memory = {self.machine.memory_mb}",
            f"vcpus = {self.machine.cpus}",
            f"disk = [{', '.join(map(_quoted, specs))}]",
            *self.options,
            f"name = {_quoted(name)}",
            f"uuid = {_quoted(uuid.uuid4())}",
            *(f'on_{event} = "destroy"' for event in ("poweroff", "reboot", "crash", "watchdog")),
        ]
        (folder / CONFIGURATION).write_bytes(os.fsencode("\n".join([*lines, ""])))
        os.mkfifo(folder / MESSAGES)

    def starting(self, name: str, saved: Path | None = None) -> list[str]:
        """The command, which has to run in the folder that was laid out."""
        how = ["restore" if saved else "create", "-F", CONFIGURATION]
        return ["sh", "-c", SCRIPT, "-", self.xl, name, *how, *([str(saved)] if saved else [])]


def _quoted(text: object) -> str:
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(text)).replace("\n", r"\n"))


def prepare(arm: Arm, context: Context) -> Launcher:
    xl = _usable_xl(arm)
    info = dict(re.findall(r"(?m)^(\w+) *: (.*)", call([xl, "info"], program_env(), DAEMONS)))
    names = ["sh", "-c", NAMES, xl, f"heptare-{context.campaign.id}-"]
    context.scratch.remember(Sweep(names, [xl, "destroy"], program_env(), singly=True))
    # A domain gets the memory that Xen has left, or what xl can take from dom0.
    free_bytes = context.capacity.memory_bytes + (int(info["free_memory"]) << 20)
    capacity = replace(context.capacity, memory_bytes=free_bytes)
    machine = guest.machine_for(arm, replace(context, capacity=capacity))
    modules = ["xen_blkfront", *disks.modules(machine.modules)]
    initrd = guest.make_initramfs(context, machine, modules, "/dev/hvc0", "/dev/xvda", "/dev/xvdb")
    script = context.scratch.short_path() / "xen-block"
    script.write_text(BLOCK_SCRIPT)
    script.chmod(0o700)
    domain = _Domain(xl, machine, initrd, disks.system_disk(arm, context), script, arm.options)
    saved = None if (arm.start or "boot") == "boot" else _template(context, domain, info) / STATE

    def lay_out(copy: Start) -> None:
        disks.lay_out(copy)
        domain.lay_out(sandbox.own_folder(copy), copy.name)

    emulated = context.emulated
    return Launcher(
        arm,
        [*sandbox.IN_OWN_FOLDER, *domain.starting(NAME, saved)],
        program_env(),
        guest.EVIDENCE,
        stdin=True,
        symptoms=SYMPTOMS,
        facts=guest.facts(arm, machine, f"Xen {info['xen_version']}", "block", emulated=emulated),
        lay_out=lay_out,
        takes_program=False,
        gather=disks.gather,
        emulated=emulated,
        only_a_client=True,
    )


def _usable_xl(arm: Arm) -> str:
    if "control_d" not in read_text("/proc/xen/capabilities"):
        fix = f"boot the node under Xen and {DAEMONS}, or remove the arm"
        raise ArmError("this node is not Xen's dom0", fix)
    sandbox.need_root("xl")
    find_executable("xenstore-read", INSTALL)
    find_executable("losetup", "install util-linux")
    return find_executable(arm.executable or "xl", INSTALL)


def _template(context: Context, domain: _Domain, info: dict[str, str]) -> Path:
    name, machine = f"{context.scratch.name}-template", domain.machine

    def make(folder: Path) -> None:
        work = disks.blank_disk(folder)
        domain.lay_out(folder, name)
        fix = 'free some space in the cache, or set start = "boot"'
        try:
            with templates.booted(domain.starting(name), folder) as launcher:
                call([domain.xl, "save", name, str(folder / STATE)], program_env(), fix, SLOW_S)
                launcher.wait()
        finally:
            context.scratch.sweep()
        for path in (work, folder / CONFIGURATION, folder / MESSAGES):
            path.unlink()

    purpose = ["xen", machine.cpus, machine.memory_mb, domain.options]
    build = ("xen_version", "xen_changeset", "build_id", "xen_commandline", "hw_caps")
    sources = [*map(info.get, build), machine.vmlinuz, domain.initrd, str(domain.system)]
    return templates.template(context, purpose, sources, machine.memory_mb, make)
