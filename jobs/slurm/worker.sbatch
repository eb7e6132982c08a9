#!/bin/sh
# One task of the array runs one job's blocks, in the campaign's folder. `heptare submit` copies
# this file to jobs/GROUP.sbatch there. By hand: sbatch --array=0-5 campaign/jobs/0.sbatch
#SBATCH --nodes=1 --ntasks=1
#SBATCH --requeue --output=/dev/null
# heptare puts the request here.

job="${group:-0}-${SLURM_ARRAY_TASK_ID:?submit this with --array}"
id="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
NEVER=99999999999
UNFIT_NODE=75 # the worker's status where it cannot set itself up
KILLED=137
MAX_MOVES=4

# shellcheck disable=SC2317  # A trap calls it.
note_why_stopped() {
    reason=$(squeue --noheader --jobs="$id" --format=%r)
    if [ "$reason" = TimeLimit ] || [ "$(date +%s)" -ge "${SLURM_JOB_END_TIME:-$NEVER}" ]; then
        echo "stopped DUE TO TIME LIMIT"
    elif squeue --noheader --jobs="$id" --Format=PreemptTime | grep -q '[1-9]'; then
        echo "stopped DUE TO PREEMPTION"
    fi
}

# A broken node is always the first to be free, and would fail one job after another.
move_to_another_node() {
    if [ -n "${pinned:-}" ] || [ "${SLURM_RESTART_COUNT:-0}" -ge $MAX_MOVES ]; then
        exit $UNFIT_NODE
    fi
    excluded=$(squeue --noheader --jobs="$id" --format=%x | tr -d ' ')
    trap '' TERM # The requeue sends it, and only a waiting job can be given nodes to avoid.
    scontrol requeue "$id" &&
        scontrol update JobId="$id" ExcNodeList="${excluded:+$excluded,}$SLURMD_NODENAME"
    exit $UNFIT_NODE
}

# The script opens the log itself: Slurm would fail the job on a node that lacks the folder.
if ! cd "${folder:-.}" || ! true >>"logs/job-$job.log"; then
    move_to_another_node
fi
exec >>"logs/job-$job.log" 2>&1
echo "--- $SLURMD_NODENAME"

# The node's own Python, since one from the submitting shell's PATH may not run here.
[ -x /usr/bin/python3 ] && : "${python:=/usr/bin/python3}"
if ! "${python:=python3}" -I -S worker.pyz --help >/dev/null; then
    echo "error: $python cannot run heptare's worker on $SLURMD_NODENAME"
    echo "  fix: install Python 3.9 or later there, or name one with python in [slurm]"
    move_to_another_node
fi

# With cgroups, Slurm signals only this script. The worker has to clean up, and to know of a pause.
"$python" -I -S worker.pyz --scheduler slurm . "jobs/$job.json" &
worker=$!
trap 'kill -TERM $worker 2>/dev/null; note_why_stopped' TERM
trap 'kill -CONT $worker 2>/dev/null' CONT
while wait $worker; status=$?; kill -0 $worker 2>/dev/null; do :; done
[ $status -eq $UNFIT_NODE ] && move_to_another_node

# The files are those of cgroups v2 and v1.
if [ $status -eq $KILLED ] && grep -qs '^oom_kill [1-9]' \
    "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.events" \
    "/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/memory.oom_control"; then
    echo "the job's cgroup has had an oom-kill"
fi
exit $status
