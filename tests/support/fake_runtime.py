"""The real worker with a runtime that starts no process, so that a campaign takes milliseconds."""

import json
from dataclasses import asdict, replace

from heptare.core.errors import ArmError
from heptare.core.records import read_records, record_files
from heptare.core.spec import Arm, Block, Campaign, Workload
from heptare.node.assignment import read_assignment
from heptare.node.context import Context
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.capacity import Capacity
from heptare.node.system.cvmfs import Repositories
from heptare.node.trial.executor import Executor
from heptare.node.trial.readings import Fault, Reading
from heptare.node.trial.run import Trial
from heptare.node.trial.unseen import Span, TurnReport
from heptare.node.worker import Worker

NOT_INSTALLED = "not-installed"
FAILURE = "the workload exited with status 1"
WORKLOAD = Workload(name="sim", command=["sim"])


def prepare(arm, context):
    """The adapter of the runtime "fake"."""
    if NOT_INSTALLED in arm.options:
        raise ArmError("fake is not installed", "install it")
    return Launcher(arm, ["fake", *arm.options])


def fake_arm(name, *options):
    return Arm(name=name, runtime="fake", options=list(options))


class PlainScratch:
    """A scratch folder that claims no name on the node, and never flushes the disk."""

    in_memory = False
    removers = ()

    def __init__(self, path):
        path.mkdir()
        self.path = path
        self.name = path.name

    def short_path(self):
        return self.path

    def sweep(self):
        """No runtime of these tests leaves a container."""

    def flush(self):
        """No runtime of these tests writes an image."""


class FakeExecutor(Executor):
    """Makes up each trial. `script` gives the outcomes of an arm's runs of the workload, in order.

    The first run is the warm-up. An outcome is a time in seconds, FAILURE, or an exception to
    raise. Runs beyond the script take one second.
    """

    def __init__(self, context, script):
        super().__init__(context)
        self._script = {arm: iter(outcomes) for arm, outcomes in script.items()}

    def whole(self, entry):
        outcome = 1.0
        if entry.workload.name == WORKLOAD.name:
            outcome = next(self._script.get(entry.launcher.arm.name, iter(())), outcome)
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome == FAILURE:
            readings = [Reading(FAILURE, {}, fault=Fault.WORKLOAD)] * entry.copies
            logs = {"runtime.log": "", "stdout.log": "", "stderr.log": "out of luck"}
            return Trial(FAILURE, readings, [], [], logs)
        metrics = {"wall_s": outcome, "loop_s": outcome, "cpu_s": outcome}
        reading = Reading(None, {}, metrics, usage={"major_faults": 0, "blocks_in": 0})
        return Trial(None, [reading] * entry.copies, [], [], {})

    def in_turns(self, entries, turn_s=None):
        trials = [self.whole(entry) for entry in entries]
        return [trial if trial.failure else _with_turns(trial) for trial in trials]


def _with_turns(trial):
    """The workload computed all the time, so the turns hid nothing."""
    run_s = trial.mean("wall_s")
    span = Span(run_s, run_s, 0, 0, 0, 0, run_s)
    report = TurnReport(
        count=75,
        changeover_s=0,
        all_cpu_s=run_s,
        run=span,
        loop=span,
        written_bytes=0,
        peak_bytes=0,
        refused=False,
        has_cpu_quota=False,
        visible=True,
    )
    return replace(trial, turns=report)


class FakeNode:
    """A campaign's folder with one assignment. The first arm is the baseline."""

    def __init__(self, folder, arms, *, rounds=2, workload=WORKLOAD, **settings):
        self.folder = folder
        self.campaign = Campaign(
            id="0123abcd",
            seed=1,
            workloads=[workload],
            arms=arms,
            baseline=arms[0].name,
            control=None,
            slots=[1],
            rounds=rounds,
            budget_pct=2.0,
            **settings,
        )
        names = [arm.name for arm in arms]
        kernel = self.campaign.kernels[0].name if self.campaign.kernels else ""
        blocks = [
            Block(number, workload.name, 1, names if number % 2 else names[::-1], kernel=kernel)
            for number in range(1, rounds + 1)
        ]
        (folder / "campaign.json").write_text(json.dumps(asdict(self.campaign)))
        (folder / "1.json").write_text(json.dumps({"blocks": list(map(asdict, blocks))}))
        self._attempts = 0

    def new_scratch(self):
        self._attempts += 1
        return PlainScratch(self.folder / f"scratch-{self._attempts}")

    def assignment(self, scheduler=None):
        return read_assignment(
            self.folder,
            self.folder / "1.json",
            scheduler,
            streams_records=False,
            skip_unavailable=self.campaign.skip_unavailable,
        )

    def work(self, scheduler=None, **script):
        scratch = self.new_scratch()
        context = Context(
            campaign=self.campaign,
            folder=self.folder,
            scratch=scratch,
            stopwatch=scratch.path / "stopwatch",
            software={},
            capacity=Capacity(cpus=[0], usable_cpus=1, memory_bytes=1 << 34),
            outside={},
            cvmfs=Repositories(self.campaign, scratch.path),
        )
        Worker(FakeExecutor(context, script), self.assignment(scheduler)).run()

    def records(self, kind=None):
        paths = record_files(self.folder)
        return [record for path in paths for record in read_records(path, print, kind)]
