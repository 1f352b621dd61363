"""How much work a plan is, for the forecast: which files each step needs, and what a fresh session is sent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from planexec.cost.conversation import StepWork, Work
from planexec.cost.pace import Pace, expected_pace
from planexec.cost.prices import Pricing
from planexec.plans.document import Plan
from planexec.plans.targets import Target, files_to_change
from planexec.plans.tree import Tree

_BARE_PROMPT = 7_000
"""Claude Code's system prompt and our tools, until a first request shows the true size."""
_COMMON_PROMPT = 6_000
"""How much of that one fresh session finds cached by another, until one has shown it."""
_BRIEFING = 500
"""What a fresh executor is told besides the plan: its rules, the steps, the notes and the start of the diff."""
_LARGEST_READ = 25_000
"""Claude Code's limit on one Read."""
BYTES_PER_TOKEN = 4
_LINE_NUMBERS = 1.1
_MOST_OF_A_WINDOW = 0.6
"""The rest is for the work, for the margin at which Claude Code compacts, and for text that is denser than we guess."""


class Room(NamedTuple):
    """How many tokens of a plan a model can be sent."""

    comfortable: int
    """As much again is left for the work, before the window ends or the price goes up."""
    most: int


def room_for_plan(pricing: Pricing) -> Room:
    limits = [pricing.window]
    if pricing.rates:
        limits += [tier.start for tier in pricing.rates.tiers[1:]]
    comfortable = min(limits) // 2 - _BARE_PROMPT
    most = int(pricing.window * _MOST_OF_A_WINDOW) - _BARE_PROMPT
    return Room(max(comfortable, _BRIEFING), max(most, _BRIEFING))


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


class PlanSize:
    """The files of a plan, sorted by step once. A plan with no steps is step 1."""

    def __init__(self, plan: Plan, targets: Collection[Target], resolved: Mapping[str, list[str]], tree: Tree) -> None:
        self.plan_tokens = estimate_tokens(plan.excerpt([]) if plan.in_parts else plan.text)
        """What every fresh session is sent of it."""
        self.steps_that_name: dict[str, set[int]] = defaultdict(set)
        self.shared_files: set[str] = set()
        """Those that are named outside the steps and are not to be changed, so that any step may need them."""
        self._plan = plan
        self._tree = tree
        self._to_change: dict[int, set[str]] = defaultdict(set)
        self._to_read: dict[int, set[str]] = defaultdict(set)

        changing = files_to_change(targets)
        self._sort_named_files(resolved)
        self._sort_files_to_change(targets, changing)
        self.shared_files.difference_update(self.steps_that_name)
        self._changing_count = len(changing)

    def expected_pace(self, steps_in_scope: int) -> Pace:
        if not self._plan.steps:
            return expected_pace(0, self._changing_count, self.plan_tokens)
        return expected_pace(steps_in_scope, self._changing_count, self.plan_tokens)

    def files_to_change(self, step: int) -> set[str]:
        return self._to_change[step]

    def step_work(self, step: int, requests: int, shared_files: Iterable[str]) -> StepWork:
        """Return a step with the present size of its files. One that does not exist yet needs no reading."""
        files = {}
        for path in sorted({*shared_files, *self._to_read[step], *self._to_change[step]}):
            place = self._tree.on_disk(path)
            if place and place.is_file():
                tokens = round(place.stat().st_size / BYTES_PER_TOKEN * _LINE_NUMBERS)
                files[path] = min(tokens, _LARGEST_READ)
        if self._plan.in_parts:
            # Its text comes with the step, as a file would that only this step reads.
            files[f"STEP {step}"] = estimate_tokens(self._plan.text_of(self._plan.steps[step - 1]))
        return StepWork(requests, files)

    def work(self, steps: Sequence[StepWork], pace: Pace, bare_prompt: int | None, *, hour_cache: bool) -> Work:
        """Return the work of some steps. `bare_prompt` is a session's first prompt without the plan, if known."""
        if not bare_prompt or self._plan.in_parts:  # the reader of a plan in parts was sent some of its steps too
            bare_prompt = _BARE_PROMPT
        return Work(
            steps=steps,
            fresh_prompt=bare_prompt + self.plan_tokens + _BRIEFING,
            common_prompt=min(_COMMON_PROMPT, bare_prompt),
            pace=pace,
            hour_cache=hour_cache,
            is_one_step_plan=len(self._plan.steps) <= 1,
            in_parts=self._plan.in_parts,
        )

    def expected_work(self, steps: Sequence[int], bare_prompt: int | None, *, hour_cache: bool) -> Work:
        """Return the work of the steps with these numbers, before any of it has been measured."""
        pace = self.expected_pace(len(steps))
        sized = [self.step_work(step, pace.requests, self.shared_files) for step in steps]
        return self.work(sized, pace, bare_prompt, hour_cache=hour_cache)

    def _sort_named_files(self, resolved: Mapping[str, list[str]]) -> None:
        for mention in self._plan.mentions:
            paths = resolved.get(mention.path, [])
            if len(paths) != 1:
                continue  # it is new, or could mean several
            step = self._plan.step_at(mention.line)
            if step:
                self._to_read[step.number].add(paths[0])
                self.steps_that_name[paths[0]].add(step.number)
            else:
                self.shared_files.add(paths[0])

    def _sort_files_to_change(self, targets: Collection[Target], changing: Sequence[str]) -> None:
        unplaced = dict.fromkeys(changing)
        is_changing = set(changing)
        for target in targets:
            if target.step and target.path in is_changing:
                self._give_to_step(target.path, target.step)
                unplaced.pop(target.path, None)

        # A plan may list its files apart from its steps. Dealing them out is as good a guess as any.
        step_count = max(len(self._plan.steps), 1)
        for position, path in enumerate(unplaced):
            self._give_to_step(path, position % step_count + 1)

    def _give_to_step(self, path: str, step: int) -> None:
        self._to_change[step].add(path)
        self.steps_that_name[path].add(step)
