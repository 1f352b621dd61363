"""How many requests a step takes and how large they are: first as expected, then as this run has shown."""

import math
from collections import Counter
from dataclasses import dataclass

from planexec import events

# The medians of real sessions, as `python -m benchmarks.replay forecast` fits them. They leave file reads out.
OUTPUT_PER_REQUEST = 329
GROWTH_PER_REQUEST = 445
REQUESTS_PER_STEP = 3
MEDIAN_REQUESTS = 13
_OUTPUT_PER_ROOT_OF_PLAN = 8.5
"""A longer plan means larger edits: a request's output goes with the square root of the plan's tokens."""
_GROWTH_PER_OUTPUT = 1.3
_PLAN_TOKENS_FITTED = (400, 6_500)

_MOST_REQUESTS_PER_STEP = 200


@dataclass(frozen=True)
class Pace:
    """The requests of one step, apart from those that only read files."""

    requests: int = REQUESTS_PER_STEP
    output: int = OUTPUT_PER_REQUEST
    growth: int = GROWTH_PER_REQUEST
    """The tokens that a request adds to the context: its output and its tools' results."""


def expected_pace(steps: int, files: int, plan_tokens: int) -> Pace:
    """Return the pace to expect of a plan of this size, with this many steps and files to change. Either may be 0."""
    shortest, longest = _PLAN_TOKENS_FITTED
    output = _OUTPUT_PER_ROOT_OF_PLAN * math.sqrt(min(max(plan_tokens, shortest), longest))
    size = max(steps, files)
    requests = MEDIAN_REQUESTS
    if size:
        requests = min(round(REQUESTS_PER_STEP * size / max(steps, 1)), _MOST_REQUESTS_PER_STEP)
    return Pace(requests, round(output), round(output * _GROWTH_PER_OUTPUT))


@dataclass
class _Mean:
    total: int = 0
    count: int = 0

    def add(self, value: int) -> None:
        self.total += value
        self.count += 1

    def blended_with(self, expected: int, weight: int) -> int:
        """Return the mean as if `expected` had been measured `weight` times too."""
        return round((self.total + expected * weight) / (self.count + weight))


class Measurements:
    """What the cold reader and the executors have done so far, folded from a run's events."""

    def __init__(self) -> None:
        self.last_request: events.Spent | None = None
        self.cold_read_prompt: int | None = None
        """The cold reader's first, which holds the plan."""
        self.cached_prompts: list[int] = []
        """For each session that replaced another, how much of its first prompt it found in the cache."""
        self.sessions_that_read: Counter[str] = Counter()
        """By the path of a file, as its tool call showed it."""
        self.requests_in_step = 0
        self._step_requests = _Mean()
        self._output = _Mean()
        self._growth = _Mean()
        self._read_in_session: set[str] = set()
        self._tools_called: set[str] = set()
        """By the response that is coming in. Its calls are journalled before its cost."""
        self._growing_from: int | None = None
        """The last prompt, if the next will show how much a request adds."""
        self._has_session_ended = False
        self._is_starting_afresh = False

    def pace(self, expected: Pace) -> Pace:
        """Return the pace so far. `expected` counts as one more step, so that one odd step does not decide."""
        requests = self._step_requests.blended_with(expected.requests, weight=1)
        return Pace(
            requests=min(max(requests, 1), _MOST_REQUESTS_PER_STEP),
            output=self._output.blended_with(expected.output, weight=REQUESTS_PER_STEP),
            growth=self._growth.blended_with(expected.growth, weight=REQUESTS_PER_STEP),
        )

    def apply(self, event: events.Event) -> None:
        match event:
            case events.ToolUsed(subagent=False):
                self._take_call(event)
            case events.Spent(speaker="main"):
                self._take_request(event)
            case events.StepDone():
                self._step_requests.add(self.requests_in_step)
                self.requests_in_step = 0
            case events.SessionEnded():
                self._has_session_ended = True
            case events.SessionOpened():
                self._is_starting_afresh = self._has_session_ended
                self._has_session_ended = False
                self._read_in_session.clear()
                self._growing_from = None

    def _take_call(self, call: events.ToolUsed) -> None:
        self._tools_called.add(call.tool)
        if call.tool == "Read" and call.detail not in self._read_in_session:
            self._read_in_session.add(call.detail)
            self.sessions_that_read[call.detail] += 1

    def _take_request(self, spent: events.Spent) -> None:
        if spent.phase == "check":
            self.last_request = spent
            self.cold_read_prompt = self.cold_read_prompt or spent.tokens.prompt
        elif spent.phase == "execute":
            self.last_request = spent
            self._take_executors_request(spent)
        self._tools_called.clear()

    def _take_executors_request(self, spent: events.Spent) -> None:
        prompt = spent.tokens.prompt
        if self._is_starting_afresh:
            self.cached_prompts.append(spent.tokens.cache_read)
            self._is_starting_afresh = False

        # A prompt that has shrunk was compacted.
        if self._growing_from is not None and prompt > self._growing_from:
            self._growth.add(prompt - self._growing_from)
        self._growing_from = prompt
        if "Read" in self._tools_called:
            self._growing_from = None

        if self._tools_called != {"Read"}:
            self.requests_in_step += 1
            self._output.add(spent.tokens.output)
