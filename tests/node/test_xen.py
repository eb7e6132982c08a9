"""What the Xen runtime does without Xen. Its domains are in tests/xen."""

from support.site import shell_workload


def test_a_node_that_is_not_a_dom0_is_told_so(site, guest_image):
    said = site.run(shell_workload("true") + '[arms.xen]\nstart = "clone"\n', status=1).stderr
    assert "this node is not Xen's dom0\n  fix: boot the node under Xen" in said
