#!/bin/sh
# Runs one job's blocks in HTCondor's scratch folder. Usage: worker.sh JOB [PYTHON]
cd "${_CONDOR_SCRATCH_DIR:-.}" || exit 1
mkdir -p logs
PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
exec "${2:-python3}" -I -S worker.pyz --scheduler htcondor --stream . "$1.json"
