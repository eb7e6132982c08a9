#!/bin/sh
# One task of the array runs one job's blocks, in the campaign's folder. `heptare submit` copies
# this file to jobs/GROUP.sbatch there. By hand: sbatch --array=0-5 campaign/jobs/0.sbatch
#SBATCH --nodes=1 --ntasks=1
#SBATCH --requeue --open-mode=append
# heptare puts the request here.

job="jobs/${group:-0}-${SLURM_ARRAY_TASK_ID:?submit this with --array}.json"

# The node's own Python, since one from the submitting shell's PATH may not run here.
[ -x /usr/bin/python3 ] && : "${python:=/usr/bin/python3}"
exec "${python:-python3}" -I -S worker.pyz --scheduler slurm . "$job"
