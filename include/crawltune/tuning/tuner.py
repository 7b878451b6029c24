"""Predicts and profiles each job, and between rounds decides what to change."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from crawltune.config import Settings
from crawltune.engines.contract import Engine, JobResult
from crawltune.model.profile import Decision, DecisionDetails, Pace, Profile, Workload
from crawltune.model.values import Conf
from crawltune.policy.quotas import SMALL_ROUND
from crawltune.tuning import forecast, guards
from crawltune.tuning import tunables as names
from crawltune.tuning.history import History
from crawltune.tuning.pace import pace_of
from crawltune.tuning.planner import Planner, Problem
from crawltune.tuning.profile import RUN_ENDED, make_decision, make_profile
from crawltune.tuning.whatif import Model


@dataclass(frozen=True)
class Outlook:
    """What the manifest says of the rounds to come."""

    round: int  # the one just done
    rounds_left: int | None
    top_n: int
    unfetched: int
    table: int
    buckets: int
    live: int = 0  # stored pages


class Tuner:
    """`chosen` holds the values that replace the engine's stock ones, by job type."""

    def __init__(
        self, mode: str, history: History, engine: Engine, settings: Settings, say: Callable[[str], None]
    ) -> None:
        self.mode = mode
        self.history = history
        self._engine = engine
        self._settings = settings
        self._say = say
        self.chosen: dict[str, Conf] = {}
        self._planner = Planner(settings.tuning.sampler)
        self._seconds = 0.0

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Tuning is timed, and never stops a crawl."""
        start = time.perf_counter()
        try:
            yield
        except Exception as error:
            self._say(f"Warning: the tuner failed, and the crawl goes on without it: {type(error).__name__}: {error}")
            self.mode = "off"
        self._seconds += time.perf_counter() - start

    def _decisions(self, job: str) -> list[Decision]:
        return [each for each in self.history.decisions if each["job"] == job and each["engine"] == self._engine.name]

    def resume(self, rounds_done: int) -> None:
        """Start from what this crawl's earlier runs chose."""
        if self.mode != "off":
            with self._guarded():
                if rounds_done > 1 and not self.history.profiles:
                    self._say("Warning: the metadata store has no profile of this crawl, so tuning starts afresh.")
                for job in {each["job"] for each in self.history.decisions} - {""}:
                    if decisions := self._decisions(job):
                        self.chosen[job] = dict(decisions[-1]["details"]["chosen"])

    def _model(self) -> Model:
        return Model(self._engine.name, self.history.profiles, self._engine.resources())

    def _untried_change(self, job: str) -> Decision | None:
        decisions = self._decisions(job)
        if not decisions or decisions[-1]["action"] != "change":
            return None
        change, profiles = decisions[-1], self.history.profiles
        is_forgotten = bool(profiles) and change["started"] < profiles[0]["started"]  # with the profile of its trial
        has_run = is_forgotten or any(each["details"].get("decision") == change["id"] for each in profiles)
        return None if has_run else change

    def _predict(self, profile: Profile) -> None:
        job, workload, conf = profile["job"], profile["details"]["workload"], profile["conf"]
        change = self._untried_change(job)
        last = forecast.last(self.history.profiles, job)
        if not change and last and last["conf"] == conf and guards.is_tiny_again(last, workload):
            profile["predicted_seconds"] = last["seconds"]
            return
        model = self._model()
        prediction = model.predict(job, workload, conf)
        profile["predicted_seconds"] = prediction.seconds
        profile["details"]["predicted_spilled_records"] = round(prediction.spilled_records)
        if change:
            old = model.predict(job, workload | {"exact": False}, conf | change["details"]["before"])
            profile["details"] |= {"decision": change["id"], "baseline_seconds": old.seconds}

    def predict(self, round_number: int, job: str, workload: Workload, conf: Conf) -> Profile:
        """The job's profile so far. Unless the job is brief, that is stored now, before it runs."""
        profile = make_profile(round_number, job, self._engine.name, conf, workload)
        if self.mode != "off":
            with self._guarded():
                self._predict(profile)
        self.history.announce(profile)
        return profile

    def pace(self, since: float) -> Pace | None:
        if self.mode == "off":
            return None
        profiles = [each for each in self.history.profiles if each["engine"] == self._engine.name]
        return pace_of(profiles, since, time.time(), self._engine.resources().cores)

    def record(self, profile: Profile, seconds: float, result: JobResult) -> None:
        every = self._settings.tuning.interval if self.mode == "interval" else 1
        self.history.complete(profile, seconds, result, in_full=(profile["round"] - 1) % every == 0)

    def _decide(self, round_number: int, job: str, action: str, details: DecisionDetails) -> None:
        before, after = details["before"], details["after"]
        self.chosen[job] = self.chosen.get(job, {}) | after
        # Values that the user gave reach `chosen` through XCom; they must not outlive the run that gave them.
        details["chosen"] = {
            k: v for k, v in self.chosen[job].items() if k in names.DEFAULTS and k not in self._settings.given
        }
        self.history.add_decision(make_decision(round_number, job, self._engine.name, action, details))
        changes = ", ".join(f"{name} {before[name]} -> {value}" for name, value in after.items())
        self._say(f"tune: {job}{'' if action == 'change' else f' ({action})'}: {changes}")

    def _undo(self, round_number: int, change: Decision, action: str, reason: str) -> None:
        before, after = change["details"]["after"], change["details"]["before"]
        details = DecisionDetails(before=before, after=after, reasons=dict.fromkeys(after, reason))
        self._decide(round_number, change["job"], action, details)

    def _last_change(self, job: str) -> Decision | None:
        if self.mode != "off":
            with self._guarded():
                if (decisions := self._decisions(job)) and decisions[-1]["action"] == "change":
                    return decisions[-1]
        return None

    def earlier_values(self, job: str) -> Conf:
        """What the job's last change replaced, if that change is in force."""
        change = self._last_change(job)
        return change["details"]["before"] if change else {}

    def fall_back(self, round_number: int, job: str) -> None:
        if change := self._last_change(job):
            with self._guarded():
                self._undo(round_number, change, "fallback", "The job failed on the tuned value, and ran on this one.")

    def _roll_back_slow_changes(self, model: Model, round_number: int) -> None:
        for profile in self.history.profiles[-20:]:
            decisions = self._decisions(profile["job"])
            is_trial = decisions and decisions[-1]["id"] == profile["details"].get("decision")
            earlier = [each for each in model.profiles(profile["job"]) if each is not profile]
            if is_trial and guards.was_slower(profile, guards.noise(earlier)):
                seconds, expected = profile["seconds"], profile["details"]["baseline_seconds"]
                reason = f"It took {seconds:.2f} s, where the old conf would have taken {expected:.2f} s."
                self._undo(round_number, decisions[-1], "rollback", reason)

    def _workloads(self, outlook: Outlook, profiles: list[Profile], ahead: int) -> dict[str, Workload]:
        last_generate = next((each for each in reversed(profiles) if each["job"] == "GenerateA"), None)
        counters = last_generate["counters"] if last_generate else {}
        due = max(outlook.unfetched, counters.get("due_records", 0) - counters.get("output_records", 0))
        urls = max(1, min(due, outlook.top_n))
        if not outlook.round:
            return forecast.first_workloads(urls, outlook.table, outlook.buckets)
        rounds = forecast.round_workloads(profiles, urls, due, outlook.table)
        closing = forecast.closing_workloads(profiles, rounds, outlook.buckets, outlook.live) if rounds else {}
        if rounds:  # UpdateDB reads a file for each of Parse's tasks, of which a larger round may get more
            pieces = min(rounds["Parse"]["splits"], self._engine.resources().cores)
            rounds["UpdateDB"]["splits"] = max(rounds["UpdateDB"]["splits"], pieces)
        return (rounds if ahead and due else {}) | closing

    def _review(self, outlook: Outlook, conf_of: Callable[[str], Conf]) -> str:
        model = self._model()
        self._roll_back_slow_changes(model, outlook.round)
        profiles = [each for each in self.history.profiles if each["engine"] == self._engine.name]
        ahead = guards.ROUNDS_AHEAD if outlook.rounds_left is None else min(guards.ROUNDS_AHEAD, outlook.rounds_left)
        if not (workloads := self._workloads(outlook, profiles, ahead)):
            return "No search: no whole round has been profiled yet."
        if self._engine.name == "local" and workloads.get("Fetch", {}).get("records", math.inf) <= SMALL_ROUND:
            return "No search: the next round is too small to gain from one."
        problems = [
            Problem(
                model,
                job,
                workload,
                conf_of(job),
                self._settings.given.keys() | self._engine.pinned(self._settings.given),
                guards.banned(self._decisions(job), job, outlook.round),
            )
            for job, workload in workloads.items()
            # The input of a job that waits for the run's end keeps growing, so its conf is chosen anew each time.
            if not (job in forecast.ROUND_JOBS and self._untried_change(job))
        ]
        round_seconds = sum(each["seconds"] for each in profiles if each["round"] == max(1, outlook.round))
        changes, note = self._planner.plan(problems, ahead, round_seconds, outlook.round)
        for change in changes:
            before = {name: names.effective(conf_of(change.job))[name] for name in change.values}
            details = DecisionDetails(
                before=dict(before),
                after=change.values,
                reasons=change.reasons,
                predicted_before=change.predicted_before,
                predicted_after=change.predicted_after,
            )
            self._decide(outlook.round, change.job, "change", details)
        return note

    def review(self, outlook: Outlook, conf_of: Callable[[str], Conf], *, goes_on: bool = False) -> str:
        """After a round: store its profiles, take back what made it slower, and choose the next confs. Says how.

        If this process `goes_on` with the next round, storing may wait.
        """
        storing = self.history.store() if self.history.is_due or not goes_on else 0.0
        if self.mode == "off":
            return "Tuning is off, so every job keeps its conf."
        before = dict(self.chosen)
        note = "The tuner failed."
        with self._guarded():
            note = self._review(outlook, conf_of)
        self._note(outlook.round, note, storing)
        changed = [job for job, conf in self.chosen.items() if conf != before.get(job)]
        return f"A new conf for {', '.join(changed)}. {note}" if changed else f"No change. {note}"

    def start(self, outlook: Outlook, conf_of: Callable[[str], Conf]) -> None:
        """Before a crawl's first round. On Hadoop the injects have shown what containers cost, which is most of it."""
        if self.mode != "off" and self._engine.name == "hadoop" and not outlook.round:
            with self._guarded():
                self._review(outlook, conf_of)

    def _note(self, round_number: int, note: str, storing: float) -> None:
        details = DecisionDetails(seconds=self._seconds, storing_seconds=storing, note=note)
        self.history.add_decision(make_decision(round_number, "", self._engine.name, "review", details))
        self._seconds = 0.0

    def finish(self, round_number: int) -> None:
        """At the end of a run, keep the choices and their measured results in Optuna's storage."""
        storing = self.history.store()
        if self.mode != "off":
            with self._guarded():
                self.history.store_trials()
            self._note(round_number, RUN_ENDED, storing)
            self.history.store()
