"""Dollars for the same job through stock Claude Code and through planexec."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.harness import HAIKU, FrontEnd, measure, ours, print_table, stock
from benchmarks.workload import STANDARD

OPUSPLAN = stock("`opusplan`", "opusplan")
TUNED = stock(
    "`opusplan`, tuned",
    "opusplan",
    ANTHROPIC_DEFAULT_SONNET_MODEL=HAIKU,
    CLAUDE_CODE_SUBAGENT_MODEL=HAIKU,
    CLAUDE_CODE_SUBAGENT_MODEL_FORCE="1",
)
OURS = ours("planexec, opus and haiku", "opus", "haiku")
DEFAULT = ours("planexec, opus and sonnet (the default)", "opus", "sonnet")
PLAIN = (
    stock("Opus throughout", "opus"),
    OPUSPLAN,
    TUNED,
    DEFAULT,
    OURS,
    ours("the same, `--via switch`", "opus", "haiku", "--via", "switch"),
    ours("the same, `--via handoff`", "opus", "haiku", "--via", "handoff"),
)


def costs_of(front_end: FrontEnd, *, equipped: bool = False) -> list[float]:
    """Return the dollars for each standard workload."""
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(partial(measure, front_end, equipped=equipped), STANDARD)
    return [run.usd for run in runs]


def equipped_name(front_end: FrontEnd) -> str:
    return f"{front_end.name}, with skills and MCP"


def main() -> None:
    usd = {front_end.name: costs_of(front_end) for front_end in PLAIN}
    for front_end in (TUNED, OURS):
        usd[equipped_name(front_end)] = costs_of(front_end, equipped=True)

    sizes = [workload.name for workload in STANDARD]
    cost_rows = []
    for name, costs in usd.items():
        cells = [f"{cost:.3f}" for cost in costs]
        cost_rows.append([name, *cells])
    print_table(["USD", *sizes], cost_rows)

    comparisons = [
        (OPUSPLAN.name, OURS.name),
        (TUNED.name, OURS.name),
        (OPUSPLAN.name, DEFAULT.name),
        (equipped_name(TUNED), equipped_name(OURS)),
    ]
    ratio_rows = []
    for their_name, our_name in comparisons:
        pairs = zip(usd[their_name], usd[our_name], strict=True)
        cells = [f"{their_cost / our_cost:.2f}" for their_cost, our_cost in pairs]
        ratio_rows.append([f"{their_name} ÷ {our_name}", *cells])
    print_table(["Their cost divided by ours", *sizes], ratio_rows)


if __name__ == "__main__":
    main()
