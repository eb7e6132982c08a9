"""What is asked of a scheduler, and how its answers are read."""

import pytest

from heptare.batch.jobs import Resources, block_s, cut_into_jobs, resources
from heptare.batch.slurm import index_ranges
from heptare.batch.slurm_commands import job_id, queued_jobs
from heptare.core.errors import InputError
from heptare.node.system.capacity import MEMORY_SHARE
from heptare.plan.blocks import all_blocks
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.site import shell_workload

ARMS = "[arms.native]\n[arms.docker]\n"


@pytest.fixture
def campaign(site):
    return lambda text: resolve(read_plan(site.write("plan.toml", text)), "slurm").campaign


@pytest.mark.parametrize(("hours", "sizes"), [(12, [10]), (3, [4, 4, 2]), (0.7, [1] * 10)])
def test_a_round_is_cut_at_block_boundaries_to_fit_max_job_hours(campaign, hours, sizes):
    workload = shell_workload("true", expected_s=299)
    made = campaign(f'slots = "1-10"\nrounds = 2\nmax_job_hours = {hours}\n{workload}{ARMS}')
    jobs = cut_into_jobs(made, all_blocks(made))
    assert [len(job.blocks) for job in jobs] == sizes * 2
    assert [block for job in jobs for block in job.blocks] == all_blocks(made)
    assert all(job.expected_s < 60 * job.minutes <= 3600 * hours for job in jobs)


def test_a_block_longer_than_a_job_may_be_is_refused(campaign):
    made = campaign(f'max_job_hours = 2\n[workload]\nsize = "production"\n{ARMS}')
    with pytest.raises(InputError, match="raise max_job_hours"):
        cut_into_jobs(made, all_blocks(made))


def test_the_time_request_allows_for_a_baseline_in_each_set_of_arms(campaign):
    arms = "".join(f'[arms.{name}]\nruntime = "native"\n' for name in "abcd")
    made = campaign(f"{shell_workload('true', memory_mb=800, expected_s=99)}{arms}")
    # 2 GB hold two of the five, and changing turns takes 1%.
    assert block_s(made, all_blocks(made)[0]) == pytest.approx(8 * 101)


def test_the_time_request_allows_for_a_baseline_beside_the_arms_with_whole_trials(campaign):
    arm = '[arms.whole]\nruntime = "native"\nmitigations = "indirect_branch"\n'
    made = campaign(f"{shell_workload('true', expected_s=99)}{ARMS}{arm}")
    assert block_s(made, all_blocks(made)[0]) == pytest.approx(3 * 101 + 2 * 100)


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ('slots = "full"', Resources(None, None)),
        ('slots = 9\npairing = "whole"', Resources(None, None)),
        ('slots = 9\npairing = "whole"\nexclusive = false', Resources(72, 13200)),
        ("slots = 9", Resources(None, None)),
        ("slots = 9\nexclusive = false", Resources(72, 35200)),
    ],
)
def test_cpus_and_memory_follow_from_the_plan(campaign, top, expected):
    workload = shell_workload("true", cpus_per_slot=8, memory_mb=1000)
    assert resources(campaign(f"{top}\n{workload}{ARMS}")) == expected


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ('slots = "full"\nexclusive = false', "", "needs whole nodes"),
        ("precision_pct = 1", "", "needs a range of rounds"),
        ("rounds = { min = 6, mx = 9 }", "", 'rounds.mx: unknown key\n  fix: did you mean "max"'),
        ('partition = "grid"', "", r"under \[slurm\]"),
        ('nodes = "wn[1-4]"', "", "name each node"),
        ("", '[slurm]\naccount = "a\\n#SBATCH --wrap=x"', "slurm.account.*\n.*one line"),
        ("", '[slurm]\noptions = ["--array=0-9"]', "heptare sets"),
        ("", '[htcondor]\noptions = ["queue 5"]', "heptare sets"),
        ("", "[arms.htcondor]", "image: is missing"),
    ],
)
def test_a_mistake_about_jobs_is_explained(campaign, before, after, message):
    with pytest.raises(InputError, match=message):
        campaign(f"{before}\n{shell_workload('true')}{ARMS}{after}")


@pytest.mark.parametrize(
    ("scheduler", "name", "table"),
    [
        ("htcondor", "out $(HOME)", ""),
        ("htcondor", "out", "[htcondor]\nrequirements = 'Memory >'"),
        ("slurm", "back\\slash", ""),
    ],
)
def test_what_a_submit_file_cannot_hold_is_refused(site, scheduler, name, table):
    site.scheduler, site.out = scheduler, site.folder / name
    done = site.submit(f"{shell_workload('true')}{ARMS}{table}", "--dry-run", status=2)
    assert "\n  fix: " in done.stderr
    assert not site.out.exists()


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("1234\n", ("1234", None)),
        ("Downtime on 12 May; 4 hours\n2026\n1234;big-cluster\n", ("1234", "big-cluster")),
        ("1234\nThank you for using our 3 clusters\n", ("1234", None)),
    ],
)
def test_the_job_id_is_found_among_a_sites_notices(output, expected):
    assert job_id(output) == expected


def test_slurms_states_are_told_apart():
    lines = [
        "CLUSTER: far",
        "7_0|0|COMPLETING|ours-2|None",
        "7_1|1|PENDING|ours-2|QOSMaxJobsPerUserLimit",
        "7_2|2|PENDING|ours-2|QOSMaxWallDurationPerJobLimit",
        "7_3|3|PENDING|ours-2|launch failed requeued held",
        "7_4|4|PENDING|ours-2|ReqNodeNotAvail, UnavailableNodes:wn[1-2]",
        "8|N/A|RUNNING|theirs|None",
    ]
    states = {job: queued.state for job, queued in queued_jobs("\n".join(lines), "ours-").items()}
    assert list(states) == [f"2-{index}" for index in range(5)]
    assert list(states.values()) == ["running", "waiting", "stuck", "stuck", "waiting"]


def test_a_shared_job_has_room_for_its_vms_and_for_fios_files(campaign):
    shared = "slots = 2\nexclusive = false\n"
    vm = f"{shell_workload('true', memory_mb=100)}{ARMS}[arms.qemu]\nmemory_mb = 4096"
    assert resources(campaign(shared + vm)).memory_mb * MEMORY_SHARE > 2 * 4096 * 2**20 / 1e6
    fio = f'[workload]\nname = "fileio"\nsize = "full"\n{ARMS}'
    assert resources(campaign(shared + fio)).memory_mb > 2 * (100 + 1024) + 1000


def state_of(reason, **options):
    return queued_jobs(f"7_0|0|PENDING|ours-2|{reason}", "ours-", **options)["2-0"].state


@pytest.mark.parametrize(
    "reason",
    [
        *("JobHeldAdmin", "JobHoldMaxRequeue", "job requeued in held state", "DeadLine"),
        *("QOSMinCpuNotSatisfied", "AssocMaxMemPerNode", "QOSMaxMemoryPerJob"),
        *("ReservationInvalid", "Reservation r was deleted", "Reservation r is invalid"),
    ],
)
def test_a_job_with_such_a_reason_never_starts(reason):
    assert state_of(reason, several_partitions=True) == "stuck"


@pytest.mark.parametrize(
    "reason",
    [
        "MaxMemPerLimit",
        "Job's QOS not permitted to use this partition (grid allows long not normal)",
        "uid 7 not in group permitted to use this partition (grid). groups allowed: alice",
    ],
)
def test_a_job_that_one_partition_refuses_may_start_in_another(reason):
    assert (state_of(reason), state_of(reason, several_partitions=True)) == ("stuck", "waiting")


@pytest.mark.parametrize(
    "reason",
    [
        *("PartitionNodeLimit", "PartitionDown", "QOSMaxNodePerUserLimit", "MaxNodePerAccount"),
        *("AssocGrpMemLimit", "Reservation", "ReqNodeNotAvail, UnavailableNodes:sheldon7"),
    ],
)
def test_a_job_with_a_passing_reason_is_waited_for(reason):
    assert state_of(reason) == "waiting"


def test_indices_are_written_as_ranges():
    assert index_ranges([0, 1, 2, 5, 7, 8]) == "0-2,5,7-8"
