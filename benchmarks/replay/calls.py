"""Turns a recorded turn into a reply of its size, whose calls bring results of theirs."""

import math
from collections import defaultdict
from pathlib import Path

from benchmarks.replay.repository import CHANGED, END, NOTES, TOKENS_PER_NOTE, Repository, path_of
from benchmarks.replay.traces import PLAN, Action, Turn
from benchmarks.workload import in_foreground, prose
from planexec.testing import Call, Reply, Request
from planexec.testing.actors import plan_file
from planexec.testing.meter import count_tokens

_LINES_PER_COMMAND = 600
"""Claude Code moves a longer result to a file."""
_LARGE_READ = 20_000
_PLACES_IN_NOTES = 3_000
_TOKENS_AROUND_A_RESULT = 20
_TOKENS_AROUND_A_WRITE = 60
_TOKENS_AROUND_THINKING = 19
_TOKENS_AROUND_TEXT = 7


class Calls:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self._repository = repository
        self._folder = folder
        self._looks = 0
        self._revision = 0
        self._plan_file: str | None = None
        self._lines_seen: dict[int, list[int]] = defaultdict(list)
        """The ends of each stretch of a file that the recorded main loop has read so far."""

    def for_turn(self, turn: Turn, request: Request, *, may_edit: bool) -> list[Call]:
        """Return a turn's calls, less the reads that the session holds already."""
        calls: list[Call] = []
        for action in turn.actions:
            calls += self._for_action(action, request, may_edit=may_edit)
        return calls

    def reads_before(self, turn: Turn, request: Request) -> list[Call]:
        """Return reads of the files that a turn would edit and the session has not seen."""
        read_in_turn = [action.file for action in turn.actions if action.reads_file]
        edited = [action.file for action in turn.actions if action.changes_file and action.file not in read_in_turn]
        return self.first_reads(edited, request)

    def first_reads(self, files: list[int], request: Request) -> list[Call]:
        """Return a read of each file that is new to the session: as much as the recorded one had seen, or else all."""
        known = {call.input.get("file_path") for call in request.calls}
        reads = []
        for file in dict.fromkeys(files):
            path = self._folder / path_of(file)
            if path.exists() and str(path) not in known:
                ends = self._lines_seen[file] or [1, self._repository.lines[file]]
                reads.append(_read(path, min(ends), max(ends)))
        return reads

    def _for_action(self, action: Action, request: Request, *, may_edit: bool) -> list[Call]:
        if action.reads_file:
            return self._read_unless_held(action, request)
        if action.tool == "Agent":
            return [self._send_subagent(action, request, may_edit=may_edit)]
        if action.tool == "ExitPlanMode":
            return [Call("ExitPlanMode", {})]
        if action.tool in ("Write", "Edit") and action.file == PLAN:
            return [self._change_plan(action, request)]
        if action.changes_file and may_edit:
            return [self._change_file(action)]
        return self._look(action.result)

    def _read_unless_held(self, action: Action, request: Request) -> list[Call]:
        path = self._folder / path_of(action.file)
        if not request.is_subagent:
            self._lines_seen[action.file] += [action.first, action.last]
        missing = set(range(action.first, action.last + 1))
        for call in request.calls:
            if call.name == "Read" and call.input["file_path"] == str(path):
                first = call.input["offset"]
                missing -= set(range(first, first + call.input["limit"]))
        if not missing:
            return []
        return [_read(path, action.first, action.last)]

    def _send_subagent(self, action: Action, request: Request, *, may_edit: bool) -> Call:
        kind = "general-purpose" if may_edit else "Plan"
        if self._repository.trace.subagents[action.first].explores or f"\n- {kind}:" not in request.text:
            kind = "Explore"
        arguments: dict[str, object] = {
            "description": "Look",
            "prompt": f"You are subagent {action.first}. {prose(action.input - _TOKENS_AROUND_A_WRITE)}",
            "subagent_type": kind,
        }
        return Call("Agent", arguments | in_foreground(request))

    def _change_plan(self, action: Action, request: Request) -> Call:
        self._plan_file = self._plan_file or plan_file(request)
        before = self._revision
        if action.tool == "Write":
            self._revision = 0
            plan = self._repository.plan(action.input - _TOKENS_AROUND_A_WRITE)
            return Call("Write", {"file_path": self._plan_file, "content": plan})
        self._revision += 1
        return _edit(self._plan_file, f"Revision {before}.", f"Revision {self._revision}.")

    def _change_file(self, action: Action) -> Call:
        path = self._folder / path_of(action.file)
        if action.tool == "Write" and not path.exists():
            content = f"{prose(action.input - _TOKENS_AROUND_A_WRITE)}\n{CHANGED}\n{END}\n"
            return Call("Write", {"file_path": str(path), "content": content})
        return _edit(str(path), END, f"{CHANGED}\n{END}")

    def _look(self, tokens: int) -> list[Call]:
        """Return calls that bring this many tokens. Each looks at another place, as real ones do."""
        lines = max(1, round((tokens - _TOKENS_AROUND_A_RESULT) / TOKENS_PER_NOTE))
        calls = []
        for part in range(math.ceil(lines / _LINES_PER_COMMAND)):
            self._looks += 1
            first = 1 + self._looks % _PLACES_IN_NOTES
            last = first + min(_LINES_PER_COMMAND, lines - part * _LINES_PER_COMMAND) - 1
            calls.append(Call("Bash", {"command": f"sed -n {first},{last}p {NOTES}"}))
        return calls


def reply_of(turn: Turn, calls: list[Call]) -> Reply:
    """Return a reply that makes these calls, with as much thinking and text as brings it to the turn's output."""
    blocks = [{"type": "tool_use", "id": "x" * 30, "name": call.name, "input": call.input} for call in calls]
    left = turn.output - count_tokens(blocks)
    thinking = min(turn.thinking, left)
    text = prose(left - max(0, thinking) - _TOKENS_AROUND_TEXT)
    if not calls:
        text = text or "Done."
    return Reply(text, tuple(calls), thinking=prose(thinking - _TOKENS_AROUND_THINKING))


def _read(path: Path, first: int, last: int) -> Call:
    arguments: dict[str, object] = {"file_path": str(path), "offset": first, "limit": last - first + 1}
    if path.stat().st_size // 4 > _LARGE_READ:
        arguments["allow_large"] = True
    return Call("Read", arguments)


def _edit(path: str, old: str, new: str) -> Call:
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})
