"""Answers every model's requests from one trace, and plays the person who reads the plan.

It goes by the request and by what has been made already, never by who is asking, and takes no advice from a prompt.
"""

import re
from collections import deque
from dataclasses import replace
from pathlib import Path

from benchmarks.replay.calls import Calls, reply_of
from benchmarks.replay.repository import Repository
from benchmarks.replay.traces import Turn
from benchmarks.workload import asks_for_a_summary, prose
from planexec.testing import Call, Reply, Request
from planexec.testing.actors import REPORT, VERDICT, step_asked_for
from planexec.testing.virtual_clock import VirtualClock

# The output of turns that no recorded session made.
_SIDE_ANSWER = Turn(output=60)
_NOTE = Turn(output=600)
_READING = Turn(output=150)
_REPORTING = Turn(output=70)
_FEEDBACK_TOKENS = 60


class Replay:
    def __init__(self, repository: Repository, folder: Path, clock: VirtualClock | None) -> None:
        """With a clock, the main loop's recorded pauses pass on it."""
        trace = repository.trace
        self._repository = repository
        self._calls = Calls(repository, folder)
        self._clock = clock
        self._planning = deque(trace.planning)
        self._execution = deque(trace.execution)
        self._subagents = {number: deque(subagent.turns) for number, subagent in trace.subagents.items()}
        self._is_approved = False
        self._has_just_handed_in = False

    @property
    def working_turns_left(self) -> int:
        queues = [self._planning, self._execution, *self._subagents.values()]
        return sum(1 for queue in queues for turn in queue if turn.actions)

    def __call__(self, request: Request) -> Reply:
        if request.is_subagent:
            number = int(re.findall(r"You are subagent (\d+)", request.text)[0])
            return self._next(self._subagents[number], request)
        if "This is a side question" in request.latest:
            return reply_of(_SIDE_ANSWER, [])
        if asks_for_a_summary(request):
            return reply_of(_NOTE, [])
        if not self._is_approved:
            reply = self._next(self._planning, request)
            self._has_just_handed_in = Call("ExitPlanMode", {}) in reply.calls
            return reply
        if VERDICT in request.tools and VERDICT not in [call.name for call in request.calls]:
            return self._read_cold(request)
        return self._execute(request)

    def review(self) -> str | None:
        """Read a plan that is handed in. Send it back, with these words, while the planner has turns left to make."""
        if not self._has_just_handed_in and self._planning[0].only_hands_in:
            self._pass_time(self._planning.popleft().seconds)  # the front end has the plan without that turn
        self._is_approved = not self._planning
        coming = self._planning or self._execution
        self._pass_time(coming[0].seconds)
        coming[0] = replace(coming[0], seconds=0.0)
        if self._is_approved:
            return None
        return prose(_FEEDBACK_TOKENS)

    def _read_cold(self, request: Request) -> Reply:
        reads = self._calls.first_reads(self._repository.trace.named_files, request)
        return reply_of(_READING, reads[:1] or [Call(VERDICT, {"questions": []})])

    def _execute(self, request: Request) -> Reply:
        """Make the turns of the step that was asked for and then report it or, if none was, all that are left."""
        step = step_asked_for(request)
        turns_to_leave = 0
        if step is not None:
            turns_to_leave = len(self._repository.trace.execution) - self._repository.turns_by_end_of(step)
        while len(self._execution) > turns_to_leave:
            reply = self._try_next(self._execution, request)
            if reply:
                return reply
        if step is None:
            return reply_of(_REPORTING, [])
        # A turn of its own, although planexec's prompt says that a report can go with the edit.
        return reply_of(_REPORTING, [Call(REPORT, {"step": step, "outcome": "done", "note": prose(20)})])

    def _next(self, turns: deque[Turn], request: Request) -> Reply:
        while True:
            reply = self._try_next(turns, request)
            if reply:
                return reply

    def _try_next(self, turns: deque[Turn], request: Request) -> Reply | None:
        """Make the next turn. If the session holds all that it read, pass the rest of its output on instead."""
        may_edit = turns is self._execution
        if may_edit and (reads := self._calls.reads_before(turns[0], request)):
            return reply_of(_READING, reads)
        turn = turns.popleft()
        calls = self._calls.for_turn(turn, request, may_edit=may_edit)
        if turn.actions and not calls:
            spared = sum(action.input for action in turn.actions)
            turns[0] = turns[0].after(replace(turn, output=turn.output - spared))
            return None
        if not request.is_subagent:
            self._pass_time(turn.seconds)
        return reply_of(turn, calls)

    def _pass_time(self, seconds: float) -> None:
        if self._clock:
            self._clock.advance(seconds)
