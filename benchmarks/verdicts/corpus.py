"""Every scenario in every kit, with a thorough plan and a sparse one, as plain data."""

import random
from dataclasses import dataclass

from benchmarks.verdicts.draft import Draft
from benchmarks.verdicts.kits import KITS, Kit
from benchmarks.verdicts.scenarios import SCENARIOS, Scenario, Truth

_SEED = 2027


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    project: dict[str, str]
    verify: list[str]
    plan: str
    edits: dict[str, str | None]
    """What the executor writes. None deletes a file."""
    truth: Truth
    tests_new_behaviour: bool


def cases(*, held_out: bool) -> list[Case]:
    """Return the third that is kept aside, or the rest."""
    everything = []
    for scenario in SCENARIOS:
        for kit in KITS:
            if not scenario.kits or kit.name in scenario.kits:
                everything += [_case(scenario, kit, thorough) for thorough in (True, False)]
    names = [case.name for case in everything]
    aside = set(random.Random(_SEED).sample(names, len(names) // 3))
    return [case for case in everything if (case.name in aside) == held_out]


def _case(scenario: Scenario, kit: Kit, thorough: bool) -> Case:
    kind = scenario.edit.__name__
    name = f"{kind}/{kit.name}/{'thorough' if thorough else 'sparse'}"
    draft = Draft(kit, random.Random(f"{_SEED} {name}"))
    scenario.edit(draft, thorough)
    after = draft.files()
    edits = {path: after.get(path) for path in draft.before | after if after.get(path) != draft.before.get(path)}
    plan = draft.plan()
    return Case(name, kind, draft.before, draft.verify, plan, edits, scenario.truth, scenario.tests_new_behaviour)
