"""The guest is as strict as it is said to be. Otherwise the other tests here would show little."""

from site_guest.guest import USER

TAKE_MEMORY = "python3 -c 'bytes(range(256)) * 2**20'"  # 256 MB


def test_the_node_is_closed_as_a_sites_is(guest):
    assert guest.run("getenforce; stat -f -c %T /sys/fs/cgroup /home /cvmfs/").split() == [
        "Enforcing",
        "cgroup2fs",
        "nfs",
        "autofs",
    ]
    assert "Permission denied" in guest.attempt(f"ls /home/{USER}").stderr
    assert "No space left" in guest.attempt("unshare --user --net true", USER).stderr
    assert USER not in guest.run("cat /etc/subuid")


def test_a_slurm_job_has_a_memory_limit_and_a_tmp_of_its_own(guest):
    assert guest.run("touch /tmp/outside; srun ls /tmp; rm /tmp/outside", USER) == ""
    assert "oom_kill" in guest.attempt(f"srun --mem=100 {TAKE_MEMORY}", USER).stderr


def test_an_htcondor_job_has_a_cgroup_and_pids_and_a_tmp_of_its_own(guest, release):
    guest.write("look.sh", "#!/bin/sh\necho $$; ls /tmp | wc -l; cat /proc/self/cgroup\n", USER)
    submit = "executable=look.sh output=look.out log=look.log request_memory=200 -queue 1"
    guest.run(f"chmod +x look.sh; condor_submit /dev/null {submit}; condor_wait look.log", USER)
    pid, files_in_tmp, cgroup = guest.run("cat look.out", USER).split()
    assert (int(pid) < 10) == (release != "trixie")  # Its HTCondor cannot have both.
    assert files_in_tmp == "0"
    assert "htcondor" in cgroup
