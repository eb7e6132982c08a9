"""Runs the trials of one block, in turns or whole, and writes their records."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from heptare.core.messages import listed, say
from heptare.core.privacy import append_in
from heptare.core.record_types import OwnLoad, TrialPairing, TrialRecord
from heptare.core.records import LOGS_FOLDER, RecordWriter
from heptare.core.redaction import REDACTOR
from heptare.core.spec import AUTO, WHOLE
from heptare.node.pairing import Pairing
from heptare.node.readiness import ReadyArm, smallest, time_limit_s
from heptare.node.schedule import Scheduled
from heptare.node.trial.crew import Entry
from heptare.node.trial.executor import Executor
from heptare.node.trial.run import Trial
from heptare.node.trial.unseen import FLOODING, Unseen


class BlockRunner:
    def __init__(
        self,
        executor: Executor,
        arms: dict[str, ReadyArm],
        baseline: str,
        attempt: str,
        records: RecordWriter,
    ) -> None:
        self.previous_arm: str | None = list(arms)[-1]  # That one was warmed up last.
        self._executor = executor
        self._context = executor.context
        self._arms = arms
        self._baseline = baseline
        self._attempt = attempt
        self._records = records
        self._pairing = Pairing(self._context, arms, baseline)
        self._failures = 0
        self._position = 0

    def trial_names(self, item: Scheduled) -> list[str]:
        """The arm of each trial, as things stand. The baseline may have several."""
        arrangement = self._pairing.arrange(item)
        return [*(name for group in arrangement.groups for name in group), *arrangement.whole]

    def run(self, item: Scheduled, announce: Callable[[str, list[str]], None]) -> int:
        """Run the block and count its trials. `announce` is told each next step and its arms."""
        self._position = 0
        arrangement = self._pairing.arrange(item)
        groups, number = list(arrangement.groups), 0
        done: set[str] = set()
        while groups:
            names, number = groups.pop(0), number + 1
            announce(f"{listed(names, 3)} in turns", names)
            trials = self._in_turns(item, names)
            if number == 1 and self._turns_are_to_blame(item, list(trials.values())):
                self._pairing.rule_out(item)
                return self.run(item, announce)
            unable = [name for name, t in trials.items() if not t.failure and not t.turns]
            for name, trial in trials.items():
                # An arm that ran by itself is no pair for the others, and its pinned run is no
                # whole trial. So only the failures count, and the rest is arranged anew.
                if trial.failure or not unable:
                    pairing = self._pairing.learn(item, name, trial, number)
                    self._record(item, name, trial, pairing)
                    done.add(name)
            if unable:
                for name in unable:
                    self._pairing.rule_out_arm(item, name)
                arrangement = self._pairing.arrange(item).without(done, self._baseline)
                groups = list(arrangement.groups)
        for name, reason in arrangement.whole.items():
            announce(name, [name])
            trial = self.whole_trial(item, name)
            self._record(item, name, trial, self._whole_pairing(trial, reason))
            self.previous_arm = name
        return self._position

    def _in_turns(self, item: Scheduled, names: list[str]) -> dict[str, Trial]:
        pins = self._pairing.pins(item)
        entries = [replace(self._entry(item, name), in_turns=True, pins=pins) for name in names]
        self.previous_arm = None
        return dict(zip(names, self._executor.in_turns(entries, self._pairing.turn_s(item))))

    def _whole_pairing(self, trial: Trial, reason: str) -> TrialPairing:
        """Trimming logs beside a whole trial may delay every arm alike. That shrinks an overhead
        by the delay's share of the time, and so can hide that share of the budget."""
        pairing: TrialPairing = {"pairing": WHOLE, "pairing_reason": reason}
        if trial.trimming_s and not trial.failure:
            delay_share = min(trial.trimming_s / trial.mean("wall_s"), 1)
            unseen = Unseen(delay_share * self._context.campaign.budget_pct / 100, FLOODING)
            pairing["unseen"] = {"run": unseen.record(), "loop": unseen.record()}
        return pairing

    def whole_trial(self, item: Scheduled, name: str) -> Trial:
        return self._executor.whole(self._entry(item, name))

    def _entry(self, item: Scheduled, name: str) -> Entry:
        limit_s = time_limit_s(item.workload, item.expected_s[name])
        return Entry(self._arms[name].launcher, item.workload, item.own_copies[name], limit_s)

    def _turns_are_to_blame(self, item: Scheduled, trials: list[Trial]) -> bool:
        """A fixed port or a lock file fails beside a stopped run, in any arm."""
        if self._context.campaign.pairing != AUTO or not any(trial.failure for trial in trials):
            return False
        baseline = self._arms[self._baseline]
        limit_s = time_limit_s(item.workload, baseline.warmups[item.workload.name].mean("wall_s"))
        alone = Entry(baseline.launcher, smallest(item.workload), 1, limit_s, in_turns=True)
        side_by_side = self._executor.in_turns([alone, alone])
        if not any(trial.failure for trial in side_by_side):
            return False
        return not self._executor.in_turns([alone])[0].failure

    def _record(self, item: Scheduled, name: str, trial: Trial, pairing: TrialPairing) -> None:
        launcher = self._arms[name].launcher
        log = self._keep_log(trial) if trial.failure else None
        if log:
            say(f'warning: a trial of "{name}" is invalid: {trial.failure} (see {log})')
        own_load: OwnLoad = {}
        if item.own_copies[name] != item.copies:
            own_load["baseline_slots"] = item.copies
        record: TrialRecord = {
            **self._records.header(item.block.kernel),
            "kind": "trial",
            "block": item.block.id,
            "round": item.block.round,
            "load": str(item.block.slots),
            "position": self._position,
            "workload": item.workload.name,
            "size": item.workload.size,
            "arm": name,
            "image": launcher.arm.image,
            "previous_arm": self.previous_arm,
            "log": log,
            **pairing,
            **trial.result(),
            **own_load,
        }
        if launcher.emulated:
            record["emulated"] = True
        self._records.write(record)
        self._position += 1

    def _keep_log(self, trial: Trial) -> str:
        self._failures += 1
        name = f"{LOGS_FOLDER}/{self._attempt}-{self._failures}.log"
        sections = [f"== end of {log}\n{tail}" for log, tail in trial.logs.items() if tail]
        with append_in(self._context.folder, self._context.folder / name) as file:
            file.write(REDACTOR.text("\n".join([f"{trial.failure}\n", *sections])))
        return name
