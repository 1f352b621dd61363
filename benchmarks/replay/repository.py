"""A repository, a task and a plan of the sizes that a trace records."""

from collections import defaultdict
from pathlib import Path

from benchmarks.replay.traces import Trace, Turn, actions_of
from benchmarks.workload import commit_all, prose

CHECK = "sh check.sh"
NOTES = "notes.txt"
"""What every call but a read of a known file looks at, to get a result of the recorded size."""
TOKENS_PER_NOTE = 10
END = "the_end();"
CHANGED = "changed();"
_NOTE_LINES = 6_000
_USUAL_LINES = 150
_USUAL_TOKENS_PER_LINE = 15
_BYTES_AROUND_A_LINE = 7
"""Read puts a number and a tab before each, and the meter counts JSON."""


def path_of(file: int) -> str:
    return f"src/file_{file}.cpp"


class Repository:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.lines: dict[int, int] = defaultdict(lambda: _USUAL_LINES)
        self.created: set[int] = set()
        """The files that the execution writes without anyone's having read them."""
        self._tokens_per_line: dict[int, float] = defaultdict(lambda: _USUAL_TOKENS_PER_LINE)
        self._measure_files()
        self.changed = _files_changed_in(trace.execution)
        self.planned = [file for file in self.changed if file in trace.named_files] or self.changed[:1]
        """The changed files that the plan names. The check passes once they have all been changed."""
        self._find_created_files()

    @property
    def task(self) -> str:
        return prose(self.trace.task_tokens)

    def turns_by_end_of(self, step: int) -> int:
        """Return how many of the execution's working turns are made once this step is: each has an even share."""
        working_turns = len(self.trace.execution) - 1
        return round(working_turns * step / self.trace.steps)

    def make(self, folder: Path) -> None:
        (folder / "src").mkdir(parents=True)
        for file in {*self.lines, *self.changed, *self.trace.named_files} - self.created:
            line = _line(self._tokens_per_line[file])
            (folder / path_of(file)).write_text(f"{line}\n" * self.lines[file] + f"{END}\n")
        (folder / NOTES).write_text(f"{_line(TOKENS_PER_NOTE + 1)}\n" * _NOTE_LINES)
        checks = [f"grep -q changed {path_of(file)} || exit 1\n" for file in self.planned]
        (folder / "check.sh").write_text("".join(checks))
        commit_all(folder)

    def plan(self, tokens: int) -> str:
        """Return a plan of about this size, which names the files that the recorded one named."""
        named = self.trace.named_files
        consulted = [f"`{path_of(file)}`" for file in named if file not in self.changed]
        context = f"Revision 0. See {', '.join(consulted) or 'below'}."
        headings = [self._heading_of(step) for step in range(1, self.trace.steps + 1)]
        tokens_so_far = len(context + "".join(headings)) // 4
        body = prose(max(1, (tokens - tokens_so_far) // len(headings)))
        steps = "".join(f"{heading}\n{body}\n\n" for heading in headings)
        return f"# The change\n\n## Context\n{context}\n\n## Steps\n{steps}"

    def _heading_of(self, step: int) -> str:
        start = self.turns_by_end_of(step - 1)
        earlier = _files_changed_in(self.trace.execution[:start])
        heading = f"### {step}. Part {step}\n"
        for file in _files_changed_in(self.trace.execution[start : self.turns_by_end_of(step)]):
            if file in self.planned:
                verb = "Create" if file in self.created and file not in earlier else "Modify"
                heading += f"- {verb}: `{path_of(file)}`\n"
        return heading

    def _measure_files(self) -> None:
        """Give each file the length and the width that its recorded reads show."""
        turns = [*self.trace.planning, *self.trace.execution]
        for subagent in self.trace.subagents.values():
            turns += subagent.turns
        reads = defaultdict(list)
        for action in actions_of(turns):
            if action.reads_file:
                reads[action.file].append(action)
        for file, its_reads in reads.items():
            self.lines[file] = max(read.last for read in its_reads)
            lines_read = sum(read.last - read.first + 1 for read in its_reads)
            self._tokens_per_line[file] = sum(read.result for read in its_reads) / lines_read

    def _find_created_files(self) -> None:
        for action in actions_of(self.trace.execution):
            if action.tool == "Write" and action.changes_file and action.file not in self.lines:
                self.created.add(action.file)


def _files_changed_in(turns: list[Turn]) -> list[int]:
    files = [action.file for action in actions_of(turns) if action.changes_file]
    return list(dict.fromkeys(files))


def _line(tokens: float) -> str:
    characters = max(1, round(tokens * 4) - _BYTES_AROUND_A_LINE)
    return prose(characters)[:characters].replace(" ", "_")
