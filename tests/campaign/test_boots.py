"""One machine whose admin changes its kernel. A bind over the boot's ID stands in for a reboot."""

from heptare.core.spec import read_campaign
from support.kernels import TWO_KERNELS, with_limit
from support.services import need_root
from support.site import Site, shell_workload
from support.tables import analyzed, only


def booted(folder, number, *, hardened):
    site = Site(folder)
    boot_id = site.write(f"boot-{number}", f"00000000-0000-0000-0000-{number:012}\n")
    script = f'mount --bind {boot_id} /proc/sys/kernel/random/boot_id && exec "$@"'
    limited = with_limit("max_net_namespaces") if hardened else []
    site.program = ["unshare", "--mount", "sh", "-c", script, "-", *limited, *site.program]
    return site


def test_resume_runs_the_blocks_of_the_kernel_that_is_running_once_a_boot(tmp_path):
    need_root("bind over /proc")
    first = booted(tmp_path, 1, hardened=False)
    done = first.run(
        f"rounds = 2\nboots = 2\n{shell_workload('sleep 0.05')}[arms.native]\n{TWO_KERNELS}"
    )
    for said in (done.stderr.splitlines()[-1], first.status()):
        assert 'Next, reboot into "nonet"' in said
    assert (
        "user.max_net_namespaces = 0"
        in first.heptare("kernel", "render", "nonet", "--campaign", first.out).stdout
    )
    refused = first.heptare("resume", first.out, status=1)
    assert "it needs user.max_net_namespaces=0" in refused.stderr
    booted(tmp_path, 2, hardened=True).heptare("resume", first.out)
    assert "this boot has run its share" in first.heptare("resume", first.out, status=1).stderr
    for number, hardened in ((3, False), (4, True)):
        done = booted(tmp_path, number, hardened=hardened).heptare("resume", first.out)
    assert "Next" not in done.stderr
    assert "its own kernel back, do as `heptare kernel render stock` says" in done.stderr
    row = only(analyzed(first.out).headlines, kernel="nonet", arm="native")
    assert (row.replicated_by, row.replicates, read_campaign(first.out).boots) == ("boot", 2, 2)


def test_a_sysctl_that_changes_in_a_block_leaves_that_block_unfinished(site):
    need_root("keep its capabilities in a user namespace")
    limit = "/proc/sys/user/max_net_namespaces"
    site.program = ["unshare", "--map-root-user", *site.program]
    script = f"echo >> {site.folder}/n; [ $(wc -l < {site.folder}/n) -lt 3 ] || echo 0 > {limit}"
    done = site.run(
        f"rounds = 3\nboots = 1\ncontrol = false\n{shell_workload(script)}[arms.native]\n"
        + TWO_KERNELS,
        status=1,
    )
    assert 'not the kernel "stock" but "nonet"' in done.stderr
    assert (len(site.records("trial")), len(site.records("finished"))) == (2, 1)


def test_a_kernel_under_which_the_job_dies_is_a_result_and_holds_up_no_other(tmp_path):
    need_root("bind over /proc")
    workload = shell_workload("! grep -x 0 /proc/sys/user/max_net_namespaces")
    first = booted(tmp_path, 1, hardened=False)
    first.run(f"rounds = 2\nboots = 2\n{workload}[arms.native]\n{TWO_KERNELS}")
    failed = booted(tmp_path, 2, hardened=True).heptare("resume", first.out, status=1)
    assert 'Next, reboot into "stock"' in failed.stderr
    done = booted(tmp_path, 3, hardened=False).heptare("resume", first.out)
    assert "native cannot run under nonet" in " ".join(done.stdout.split())


def test_a_sysctl_that_the_node_has_anyway_makes_no_second_kernel(site):
    kernels = '[kernels.stock]\n[kernels.other]\nsysctl = { kernel.ostype = "Linux" }'
    done = site.run(f"{shell_workload('true')}[arms.native]\n{kernels}", status=2)
    assert "the two are the same" in done.stderr
    assert not site.out.exists()
