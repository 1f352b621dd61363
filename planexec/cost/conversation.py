"""An imagined session, played out and priced one request at a time."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from planexec.cost.pace import OUTPUT_PER_REQUEST, Pace
from planexec.cost.prices import Rates
from planexec.results import Tokens

HANDOVER_NOTE = 600


@dataclass(frozen=True)
class StepWork:
    requests: int
    """Apart from those that read its files."""
    files: Mapping[str, int]
    """The tokens of each file that a session must hold to do the step."""


@dataclass(frozen=True)
class Work:
    """What is left to do."""

    steps: Sequence[StepWork]
    fresh_prompt: int
    """The first prompt of a session with no history, plan included."""
    common_prompt: int = 0
    """The start of that prompt, which one fresh session leaves in the cache for the next."""
    pace: Pace = field(default_factory=Pace)
    hour_cache: bool = False
    is_one_step_plan: bool = False
    in_parts: bool = False
    """The plan is sent a step at a time, so its cold read takes several sessions, and none of them executes."""

    @property
    def requests(self) -> int:
        """Return the requests of all the steps, and one for the executor's last words."""
        return sum(step.requests for step in self.steps) + 1

    @property
    def files(self) -> dict[str, int]:
        files: dict[str, int] = {}
        for step in self.steps:
            files.update(step.files)
        return files


@dataclass(frozen=True)
class SessionState:
    context: int
    cached: int
    files: Set[str] = frozenset()
    """Those that it has read."""
    is_common_prompt_cached: bool = False
    """Not by a planner or a cold reader, whose tools differ from a fresh executor's."""


class Conversation:
    def __init__(self, rates: Rates, work: Work, start: SessionState) -> None:
        self.usd = 0.0
        self.context = start.context
        self._rates = rates
        self._work = work
        self._cached = start.cached
        self._files = set(start.files)
        self._is_common_prompt_cached = start.is_common_prompt_cached

    @property
    def state(self) -> SessionState:
        return SessionState(self.context, self._cached, self._files, self._is_common_prompt_cached)

    def request(self) -> None:
        """Make one request at the usual pace."""
        self._request(self._work.pace.output, self._work.pace.growth)

    def read(self, files: Mapping[str, int]) -> None:
        """Read those files that the session does not hold, one a request."""
        for path, tokens in files.items():
            if path not in self._files:
                self._files.add(path)
                self._request(OUTPUT_PER_REQUEST, tokens)

    def do(self, step: StepWork) -> None:
        self.read(step.files)
        for _ in range(step.requests):
            self.request()

    def start_afresh(self) -> None:
        """Go on in a session with no history."""
        self.context = self._work.fresh_prompt
        self._cached = 0
        if self._is_common_prompt_cached:
            self._cached = self._work.common_prompt
        self._is_common_prompt_cached = True
        self._files = set()

    def hand_over(self) -> None:
        """Write a note, and go on in a fresh session that is given it."""
        self._request(HANDOVER_NOTE, HANDOVER_NOTE)
        self.start_afresh()
        self.context += HANDOVER_NOTE

    def _request(self, output: int, growth: int) -> None:
        tokens = Tokens(output=output, cache_read=self._cached, cache_write=self.context - self._cached)
        self.usd += self._rates.cost(tokens, hour_cache=self._work.hour_cache)
        self._cached = self.context
        self.context += growth
