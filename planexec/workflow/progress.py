"""Follows the executor through the plan, from what it says and edits. It costs the model no extra turn."""

import re
from pathlib import Path

from planexec import events as e
from planexec.cost.forecast import STEP_MARGIN, fresh_session_pays, is_near_a_limit
from planexec.cost.sizing import size_up
from planexec.plans.targets import files_to_change
from planexec.plans.tree import Tree
from planexec.workflow.run import Run

_STEP_DONE = re.compile(r"^[\W_]*step (\d{1,6})\W{1,4}done\b", re.IGNORECASE | re.MULTILINE)
_NOT_NEEDED = re.compile(r"^\W*not needed\W+?([^:\n]+):(.+)$|^([^\n]{1,300}?)(?: is|:) not needed\b(.+)$", re.I | re.M)


class Progress:
    """For one session."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._targets, self._steps = run.targets, {step.number for step in run.scope}
        self._edited = set(run.record.result.changed)
        self._current: int | None = None
        self._first_context: int | None = None
        self._has_edited = False

    def on_text(self, text: str) -> None:
        run = self._run
        for number in map(int, _STEP_DONE.findall(text)):
            if number in self._steps and number not in run.record.result.steps_done:
                run.emit(e.StepDone(number))
        for found in _NOT_NEEDED.finditer(text):
            names, reason = found[1] or found[3], (found[2] or found[4]).strip(" :,;-")[:300]
            written = [name.strip(" `*\"'-") for name in names.split(",")]
            for path in {t.path for t in self._targets if any(f"/{t.path}".endswith(f"/{name}") for name in written)}:
                run.emit(e.Excused(path, reason))

    def on_edit(self, file: str) -> None:
        run, self._has_edited = self._run, True
        if not (place := Path(file)).is_relative_to(run.project.root):
            return
        self._edited.add(path := place.relative_to(run.project.root).as_posix())
        steps = (target.step for target in self._targets if target.step and target.covers(path))
        step = next((step for step in steps if step not in run.record.result.steps_done), None)
        if step and step != self._current:
            self._current = step
            run.emit(e.StepBegan(step))

    def should_move_on(self, context: int) -> bool:
        """Whether the rest of the plan is cheaper in a fresh session."""
        run, model = self._run, self._run.record.executor.id
        self._first_context = self._first_context or context
        pricing = run.prices.pricing(model)
        # A session must get somewhere before it is left, or a large plan would be handed on for ever.
        growth = context - self._first_context
        if not is_near_a_limit(pricing, context) or growth < STEP_MARGIN * (1 if self._has_edited else 8):
            return False
        files = [path for path in files_to_change(self._targets) if path not in self._edited]
        begun = {target.step for target in self._targets if target.path in self._edited}
        steps = len(self._steps - begun - set(run.record.result.steps_done))
        if not (files or steps) and (self._targets or self._steps) and pricing.fits(context + STEP_MARGIN):
            return False  # it is finishing
        work = size_up(run.plan, Tree(run.project), steps, files, run.record.first_prompt, hour_cache=False)
        return fresh_session_pays(pricing, work, context)
