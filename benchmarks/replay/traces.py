"""Reads shapes.jsonl, whose format and credits are in README.md beside it."""

import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

SHAPES = Path(__file__).with_name("shapes.jsonl")
PLAN = 0
"""The number of the plan's file."""
_PLANNING = 0
_EXECUTION = 1
_MAIN_LOOP = 0
_NOT_WORK = ("AskUserQuestion", "EnterPlanMode", "TaskCreate", "TaskUpdate", "TodoWrite", "ToolSearch")
"""ToolSearch only loads tools that stock Claude Code defers. Nobody is charged a turn for it, which favours that."""
_STOCK_PROMPT = 14_500

# What the 44 subagents whose turns were logged suggest for those whose turns were not.
_SUBAGENT_PROMPT = 17_000
_CALLS_PER_TURN = 2
_OUTPUT_PER_CALL = 85


class Action(NamedTuple):
    """A tool call, and the tokens of its result and of its input."""

    tool: str
    result: int
    input: int
    file: int | None = None
    first: int | None = None
    """The first line of a Read, or the number of an Agent's subagent."""
    last: int | None = None

    @property
    def reads_file(self) -> bool:
        return self.tool == "Read" and self.file != PLAN and self.last is not None

    @property
    def changes_file(self) -> bool:
        return self.tool in ("Edit", "Write") and self.file != PLAN


@dataclass(frozen=True)
class Turn:
    seconds: float = 0.0
    """Since the turn before."""
    output: int = 0
    thinking: int = 0
    """The part of `output` that was neither text nor a call."""
    actions: tuple[Action, ...] = ()

    @property
    def only_hands_in(self) -> bool:
        return [action.tool for action in self.actions] == ["ExitPlanMode"]

    def after(self, earlier: "Turn") -> "Turn":
        """Return this turn with the output and the time of an earlier one that is not made."""
        return Turn(
            self.seconds + earlier.seconds, self.output + earlier.output, self.thinking + earlier.thinking, self.actions
        )


@dataclass(frozen=True)
class Subagent:
    explores: bool
    turns: list[Turn]
    """The last is its report."""


@dataclass(frozen=True)
class Trace:
    name: str
    task_tokens: int
    own_context: int
    """The part of the first prompt that was neither Claude Code's nor the task: CLAUDE.md, tools, earlier talk."""
    steps: int
    named_files: list[int]
    planning: list[Turn]
    execution: list[Turn]
    """The last only speaks."""
    subagents: dict[int, Subagent] = field(default_factory=dict)


def load(path: Path = SHAPES) -> list[Trace]:
    lines = path.read_text().splitlines()
    return [_trace(f"line {number}", json.loads(line)) for number, line in enumerate(lines, start=1)]


def _trace(name: str, record: dict) -> Trace:
    planning = _planning(_turns(record, _PLANNING, _MAIN_LOOP))
    execution = _work(_turns(record, _EXECUTION, _MAIN_LOOP))
    subagents = {}
    for phase, turns in ((_PLANNING, planning), (_EXECUTION, execution)):
        for action in actions_of(turns):
            if action.tool == "Agent":
                subagents[action.first] = _subagent(record, phase, action)
    steps = max(1, record["steps"])
    first_prompt = record["requests"][0][3]
    own_context = max(0, first_prompt - _STOCK_PROMPT - record["task_tokens"])
    return Trace(
        name, record["task_tokens"], own_context, steps, record["files_named_in_plan"], planning, execution, subagents
    )


def actions_of(turns: list[Turn]) -> list[Action]:
    return [action for turn in turns for action in turn.actions]


def _turns(record: dict, phase: int, agent: int) -> list[Turn]:
    turns = []
    for its_phase, its_agent, seconds, _context, output, thinking, _logged, _message, calls in record["requests"]:
        if (its_phase, its_agent) == (phase, agent):
            actions = [Action(*call) for call in calls if call[0] not in _NOT_WORK]
            turns.append(Turn(seconds, output, thinking, tuple(actions)))
    return turns


def _work(turns: list[Turn]) -> list[Turn]:
    """Have each turn that does no work pass its output on to the next, and end with one that only speaks."""
    working = []
    passed_on = Turn()
    for turn in turns:
        passed_on = turn.after(passed_on)
        if turn.actions:
            working.append(passed_on)
            passed_on = Turn()
    return [*working, passed_on]


def _planning(turns: list[Turn]) -> list[Turn]:
    """Return the planner's turns. One that only hands in takes over no output, since a front end may spare it."""
    working: list[Turn] = []
    passed_on = Turn()
    for turn in turns:
        if turn.only_hands_in:
            working[-1] = working[-1].after(replace(passed_on, seconds=0.0))
            passed_on = Turn(seconds=passed_on.seconds)
        passed_on = turn.after(passed_on)
        if turn.actions:
            working.append(passed_on)
            passed_on = Turn()
    return working


def _subagent(record: dict, phase: int, call: Action) -> Subagent:
    facts = record["subagents"][call.first - 1]
    if facts["logged"]:
        turns = _work(_turns(record, phase, call.first))
    else:
        turns = _likely_turns(facts["final_context"], facts["tool_calls"], report=call.result)
    return Subagent(bool(facts["explore"]), turns)


def _likely_turns(final_context: int, calls: int, report: int) -> list[Turn]:
    """Return even turns that make this many calls and grow a subagent's context as far as was recorded."""
    prompt = min(_SUBAGENT_PROMPT, final_context // 2)
    growth = final_context - prompt - report
    result = max(1, growth // max(1, calls) - _OUTPUT_PER_CALL)
    look = Action("Grep", result, _OUTPUT_PER_CALL)
    turns = []
    for index in range(math.ceil(calls / _CALLS_PER_TURN)):
        count = min(_CALLS_PER_TURN, calls - index * _CALLS_PER_TURN)
        turns.append(Turn(output=count * _OUTPUT_PER_CALL, actions=(look,) * count))
    return [*turns, Turn(output=report)]
