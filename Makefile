# Every target sets up what it needs. `make run PLAN=site.toml OUT=folder` runs a plan of your own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-all test-cvmfs test-hypervisors test-reboots test-site test-study test-xen lint bench accuracy coverage cluster pins clean

run: $(VENV)/.heptare
	@$(BIN)/heptare run $(if $(PLAN),"$(PLAN)") $(if $(OUT),--out "$(OUT)")

# tests/support/sets.py says which tests belong to which of these two targets.
test: SET = -m "not full" --dist=loadfile
test-all: SET = -m full --dist=loadgroup
test test-all: $(VENV)/.test
	@$(BIN)/python -m compileall -q src # which PYTHONDONTWRITEBYTECODE would leave to every command
	$(BIN)/pytest $(or $(TESTS),$(SET) --numprocesses=3)

test-cvmfs: $(VENV)/.test
	$(BIN)/pytest tests/cvmfs_client

test-hypervisors: $(VENV)/.test
	$(BIN)/pytest tests/hypervisors

test-site: $(VENV)/.test
	HEPTARE_TEST_RELEASES="$(or $(RELEASES),forky trixie)" $(BIN)/pytest --durations=0 $(or $(TESTS),tests/site_guest)

test-reboots: $(VENV)/.test
	$(BIN)/pytest tests/reboots

test-study: $(VENV)/.test
	$(BIN)/pytest --durations=0 --capture=no tests/whole_study

test-xen: $(VENV)/.test
	$(BIN)/pytest --durations=0 tests/xen/test_domains.py

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	shellcheck .ci/run tests/site_guest/*.sh jobs/slurm/worker.sbatch jobs/htcondor/worker.sh jobs/workloads/*/*.sh plugins/slurm/heptare-kernel-helper plugins/htcondor/heptare-advertise

bench: $(VENV)/.bench
	PYTHONPATH=tools $(BIN)/python -m bench $(BENCH)

accuracy: $(VENV)/.heptare
	@$(BIN)/python tools/accuracy_study.py $(STUDY)

coverage: $(VENV)/.heptare
	@$(BIN)/python tools/coverage_study.py
	@$(BIN)/python tools/survey_coverage.py
	@$(BIN)/python tools/watch_study.py

cluster: $(VENV)/.heptare
	@$(BIN)/python tools/slurm_cluster.py

pins: $(VENV)/.heptare
	$(BIN)/python tools/pin_software.py

clean:
	rm -rf $(VENV) $(VENV)-python src/heptare/node/bin

$(VENV)/.made:
	@$(PYTHON) tools/make_venv.py $(VENV)
	@touch $@

$(VENV)/.heptare $(VENV)/.test $(VENV)/.bench: $(VENV)/.made pyproject.toml tools/build_hook.py \
		$(wildcard src/stopwatch/* plugins/process/*)
	@echo "Installing heptare into $(VENV). The first time, that takes a minute or two." >&2
	@$(BIN)/python tools/install_checkout.py $(filter test bench,$(@F:.%=%))
	@touch $(VENV)/.heptare $@
