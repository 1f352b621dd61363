"""Dollars for the same job through stock Claude Code and through planexec."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.harness import HAIKU, measure, ours, print_table, stock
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


def main() -> None:
    def costs(front_end, equipped=False):
        with ThreadPoolExecutor(2) as pool:
            return [run.usd for run in pool.map(partial(measure, front_end, equipped=equipped), STANDARD)]

    usd = {front_end.name: costs(front_end) for front_end in PLAIN}
    usd |= {f"{front_end.name}, with skills and MCP": costs(front_end, True) for front_end in (TUNED, OURS)}
    sizes = [workload.name for workload in STANDARD]
    print_table(["USD", *sizes], ([name, *(f"{cost:.3f}" for cost in row)] for name, row in usd.items()))

    pairs = [(OPUSPLAN.name, OURS.name), (TUNED.name, OURS.name), (OPUSPLAN.name, DEFAULT.name), tuple(usd)[-2:]]
    rows = (
        [f"{theirs} ÷ {mine}", *(f"{a / b:.2f}" for a, b in zip(usd[theirs], usd[mine], strict=True))]
        for theirs, mine in pairs
    )
    print_table(["Their cost divided by ours", *sizes], rows)


if __name__ == "__main__":
    main()
