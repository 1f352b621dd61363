"""The front ends that are compared, and their bills for every trace."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.harness import HAIKU, print_table
from benchmarks.replay.front_ends import FrontEnd, Measured, measure
from benchmarks.replay.traces import Trace

# On Anthropic's own API tool search is on; on a loopback address it has to be asked for.
_AS_ON_THE_REAL_API = {"ENABLE_TOOL_SEARCH": "true"}
_HAIKU_WHEREVER_IT_CAN = {
    "ANTHROPIC_DEFAULT_SONNET_MODEL": HAIKU,
    "CLAUDE_CODE_SUBAGENT_MODEL": HAIKU,
    "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1",
}


def ours(name: str, **options: object) -> FrontEnd:
    return FrontEnd(name, options={"plan": "opus", "exec": "haiku", **options})


OPUSPLAN = FrontEnd("`opusplan`", "opusplan", _AS_ON_THE_REAL_API)
TUNED = FrontEnd("tuned", "opusplan", _AS_ON_THE_REAL_API | _HAIKU_WHEREVER_IT_CAN)
TUNED_WITH_PAUSES = replace(TUNED, name="tuned, with the pauses", with_pauses=True)
OURS = ours("planexec")
DEFAULT_PAIR = ours("planexec, opus and sonnet (the default)", exec="sonnet")

COMPARISONS = {
    "opusplan": (OPUSPLAN, OURS),
    "tuned": (TUNED, OURS),
    "pauses": (TUNED_WITH_PAUSES, replace(OURS, name="planexec, with the pauses", with_pauses=True)),
    "patient": (TUNED, ours("planexec `--patient`", patient=True)),
    "patient-30": (TUNED, replace(ours("planexec `--patient`, 30% cache hits", patient=True), batch_hit_rate=0.3)),
    "default": (OPUSPLAN, DEFAULT_PAIR),
    "attended": (TUNED_WITH_PAUSES, replace(OURS, name="planexec, at a terminal", attended=True, with_pauses=True)),
    "context": (
        replace(TUNED, name="tuned, with the user's own context", with_own_context=True),
        replace(OURS, name="planexec, with the user's own context", with_own_context=True),
    ),
    "equipped": (
        replace(TUNED, name="tuned, with skills and MCP", equipped=True),
        replace(OURS, name="planexec, with skills and MCP", equipped=True),
    ),
}


class Bills:
    """Replays the traces through a front end the first time that it is asked about."""

    def __init__(self, traces: list[Trace]) -> None:
        self._traces = traces
        self._measured: dict[str, list[Measured]] = {}

    def of(self, front_end: FrontEnd) -> list[Measured]:
        if front_end.name not in self._measured:
            with ProcessPoolExecutor() as pool:
                self._measured[front_end.name] = list(pool.map(partial(measure, front_end), self._traces))
        return self._measured[front_end.name]


def compare(names: list[str], bills: Bills) -> None:
    headers = ["Theirs", "Ours", "median", "in total", "least", "dearer in", "their USD", "our USD", "receipt off by"]
    print_table(headers, (_row(*COMPARISONS[name], bills) for name in names))


def _row(theirs: FrontEnd, our_own: FrontEnd, bills: Bills) -> list[object]:
    their_runs = bills.of(theirs)
    our_runs = bills.of(our_own)
    ratios = [their.usd / our.usd for their, our in zip(their_runs, our_runs, strict=True)]
    their_total = sum(run.usd for run in their_runs)
    our_total = sum(run.usd for run in our_runs)
    dearer = sum(ratio < 1 for ratio in ratios)
    worst_receipt = max(abs(run.claimed_usd / run.usd - 1) for run in our_runs)
    return [
        theirs.name,
        our_own.name,
        f"{median(ratios):.2f}",
        f"{their_total / our_total:.2f}",
        f"{min(ratios):.2f}",
        f"{dearer} of {len(ratios)}",
        f"{their_total:.2f}",
        f"{our_total:.2f}",
        f"{worst_receipt:.2%}",
    ]
