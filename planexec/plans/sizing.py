"""How large a plan is in tokens, which files its steps need, and how much of it a model has room for."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from planexec.cost.prices import Pricing
from planexec.plans.document import Plan
from planexec.plans.tree import Tree

BARE_PROMPT = 7_000
"""Claude Code's system prompt and our tools, until a first request shows the true size."""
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
    comfortable = min(limits) // 2 - BARE_PROMPT
    most = int(pricing.window * _MOST_OF_A_WINDOW) - BARE_PROMPT
    return Room(max(comfortable, _BRIEFING), max(most, _BRIEFING))


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


def plan_tokens(plan: Plan) -> int:
    """Return how much of a plan every fresh session is sent."""
    return estimate_tokens(plan.excerpt([]) if plan.in_parts else plan.text)


def fresh_prompt(plan: Plan, bare_prompt: int) -> int:
    """Return the size of an executor's first prompt, given that of a session with no plan."""
    return bare_prompt + plan_tokens(plan) + _BRIEFING


def file_tokens(path: str, tree: Tree) -> int:
    """Return what reading a file adds to a session. One that does not exist yet adds nothing."""
    place = tree.on_disk(path)
    if place is None or not place.is_file():
        return 0
    tokens = round(place.stat().st_size / BYTES_PER_TOKEN * _LINE_NUMBERS)
    return min(tokens, _LARGEST_READ)


def named_files(plan: Plan, resolved: Mapping[str, list[str]]) -> dict[str, set[int]]:
    """Return the existing files that a plan names, each with the steps that do. With none, any step may need it."""
    steps_by_file: dict[str, set[int]] = defaultdict(set)
    for mention in plan.mentions:
        paths = resolved.get(mention.path, [])
        if len(paths) != 1:
            continue  # it is new, or could mean several
        steps = steps_by_file[paths[0]]
        if step := plan.step_at(mention.line):
            steps.add(step.number)
    return dict(steps_by_file)
