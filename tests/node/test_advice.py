"""A fix is printed only where it fits the cause."""

import json
import os

from support.site import shell_workload, toml, wrapper_arm

ONCE = 'rounds = 1\ncontrol = false\npairing = "whole"\n'


def arm_running(name, runtime, script):
    return f'[arms.{name}]\nruntime = "{runtime}"\nenv = {{ RUN = {toml(script)} }}\n'


def fixes(site, arms, script='eval "$RUN"'):
    site.run(f"{ONCE}{shell_workload(script)}[arms.native]\n{arms}", "--skip-unavailable")
    return {record["arm"]: record["fix"] for record in site.records("unavailable")}


def test_only_a_file_that_a_container_cannot_see_gets_the_advice_to_bind(docker, bubblewrap, site):
    data = site.write("data/table", "")
    tool = site.write("tools/site-tool", "#!/bin/sh\n", 0o755)
    site.env = {**os.environ, "PATH": f"{os.environ['PATH']}:{tool.parent}"}
    arms = [
        arm_running("unbound", "bubblewrap", f"cat {data}"),
        arm_running("nowhere", "bubblewrap", "cat /no/such/table"),
        arm_running("path", "bubblewrap", "site-tool"),
        arm_running("absent", "bubblewrap", "no-such-tool"),
        arm_running("writing", "bubblewrap", "touch /usr/heptare-test"),
        arm_running("other", "bubblewrap", "exit 3"),
        arm_running("nested", "docker", "unshare --user true"),
    ]
    found = fixes(site, "".join(arms))
    assert found.pop("unbound") == f"list {data.parent} in the workload's binds"
    assert found.pop("path").startswith(f"name {tool.parent} in PATH under the workload's env")
    assert "binds are read-only" in found.pop("writing")
    assert "which this node does not have" in found["nowhere"]
    assert "install no-such-tool" in found["absent"]
    assert "it works in the baseline" in found["other"]
    assert "nesting = true" in found["nested"]
    assert not [fix for fix in found.values() if "binds" in fix]


def test_a_launchers_own_failure_is_not_taken_for_a_broken_contract(site):
    site.write("open.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW"}))
    arms = [
        wrapper_arm("silent", "true"),
        wrapper_arm("licence", "echo 'error: no licence' >&2; exit 7"),
        wrapper_arm("denied", "echo 'unshare: unshare failed: No space left on device' >&2; false"),
        wrapper_arm("full", "echo 'mkdir: No space left on device' >&2; false"),
        wrapper_arm("pathless", 'PATH=/nowhere exec "$@"'),
        wrapper_arm("claims", 'exec "$@"', expect=["mnt"]),
        arm_running("killed", "native", "kill -KILL $$"),
        arm_running("confined", "native", "no-such-tool") + 'seccomp = "open.json"\n',
    ]
    found = fixes(site, "".join(arms))
    assert "must run its trailing arguments once" in found["silent"]
    assert found["licence"] == "check the arm's prefix"
    assert "user.max_user_namespaces" in found["denied"]
    assert "free some space" in found["full"]
    assert "see that the arm's prefix keeps that PATH" in found["pathless"]
    assert "correct its expect" in found["claims"]
    assert "memory" in found["killed"]
    assert "install no-such-tool" in found["confined"]


def test_a_baseline_is_told_of_inputs_only_if_it_lacks_a_file(site):
    def said(script):
        return site.run(f"{ONCE}{shell_workload(script)}[arms.native]", status=1).stderr

    assert "list its files in inputs" in said("cat table.txt")
    assert "list its files in inputs" not in said("exit 3")
