"""How much work a plan is, for the forecast."""

from collections.abc import Iterable

from planexec.cost.forecast import FRESH_PROMPT, Work, expected_requests, read_tokens
from planexec.plans.document import Plan
from planexec.plans.tree import Tree


def size_up(
    plan: Plan, tree: Tree, steps: int, files: Iterable[str], first_prompt: int | None, hour_cache: bool
) -> Work:
    """`steps` and `files` are those that remain; a file that does not exist yet needs no reading."""
    places = [tree.on_disk(path) for path in files]
    reads = [read_tokens(place.stat().st_size) for place in places if place and place.is_file()]
    fresh_prompt = (first_prompt or FRESH_PROMPT) + len(plan.text.encode()) // 4
    return Work(expected_requests(steps, len(places)), reads, fresh_prompt, hour_cache)
