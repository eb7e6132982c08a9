#!/bin/sh
# Runs one job's blocks in HTCondor's scratch folder. Usage: worker.sh JOB [PYTHON]
UNFIT_NODE=75 # With this status, here or from the worker, the job moves to another node.
cd "${_CONDOR_SCRATCH_DIR:-.}" && mkdir -p logs || exit $UNFIT_NODE
PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
python=${2:-python3}
if ! "$python" -I -S worker.pyz --help >/dev/null; then
    echo "error: $python cannot run heptare's worker" >&2
    echo "  fix: install Python 3.9 or later, or name one with python in [htcondor]" >&2
    exit $UNFIT_NODE
fi
exec "$python" -I -S worker.pyz --scheduler htcondor --stream . "$1.json"
