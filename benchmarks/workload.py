"""One scripted coding job. The script goes by the request and the disk, never by who is asking."""

import random
import re
import subprocess
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from planexec.testing import Call, Reply, Request
from planexec.testing.actors import REPORT, VERDICT, plan_file, step_asked_for, workdir

TASK = "Raise the revision of every module that the release touches."
BEFORE = "REVISION = 1"
AFTER = "REVISION = 2"
FILES_PER_EXPLORER = 10
LINES_PER_LOOK = 60

_LIBRARY_FOLDERS = (
    "",
    "asyncio",
    "email",
    "json",
    "logging",
    "multiprocessing",
    "importlib",
    "unittest",
    "xml/dom",
    "http",
)
_TOKENS_AROUND_A_CALL = 35


@dataclass(frozen=True)
class Workload:
    name: str
    explorers: int
    reads: int
    """The files that the planner reads."""
    edits: int
    """The steps of the plan, each of which edits one file."""
    looks: int
    """The shell commands before each edit."""
    seed: int = 0
    shared: int = 0
    """The files that an executor must have read, whichever step it does."""
    plan_names_shared: bool = True

    @property
    def files(self) -> list[str]:
        count = max(self.reads, self.edits + self.shared) + self.explorers * FILES_PER_EXPLORER
        return [f"src/module_{number:02}.py" for number in range(count)]

    @property
    def edited(self) -> list[str]:
        return self.files[: self.edits]

    @property
    def shared_files(self) -> list[str]:
        return self.files[self.edits : self.edits + self.shared]


STANDARD = (
    Workload("small", explorers=0, reads=4, edits=2, looks=2),
    Workload("medium", explorers=2, reads=10, edits=6, looks=4),
    Workload("large", explorers=3, reads=18, edits=12, looks=5),
)


@cache
def _real_source() -> list[Path]:
    """Return the modules of 8 to 24 KB in this interpreter's standard library."""
    library = Path(sysconfig.get_path("stdlib"))
    modules: list[Path] = []
    for folder in _LIBRARY_FOLDERS:
        modules += sorted((library / folder).glob("*.py"))
    return [module for module in modules if 8_000 <= module.stat().st_size <= 24_000]


def make_repository(folder: Path, workload: Workload) -> None:
    (folder / "src").mkdir(parents=True)
    sources = random.Random(workload.seed).sample(_real_source(), len(workload.files))
    for name, source in zip(workload.files, sources, strict=True):
        (folder / name).write_bytes(f"{BEFORE}\n".encode() + source.read_bytes())
    commit_all(folder)


def commit_all(folder: Path) -> None:
    settings = ("-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
    for command in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Start")):
        subprocess.run(["git", *settings, *command], cwd=folder, check=True, capture_output=True)


def is_finished(folder: Path, workload: Workload) -> bool:
    return all((folder / name).read_text().startswith(f"{AFTER}\n") for name in workload.edited)


def plan_text(workload: Workload) -> str:
    parts = ["# Raise the revisions\n"]
    if workload.shared and workload.plan_names_shared:
        names = ", ".join(f"`{name}`" for name in workload.shared_files)
        parts.append(f"## Context\nRead {names} first.\n")
    parts.append("## Steps")
    for number, name in enumerate(workload.edited, start=1):
        parts.append(f"### {number}. Raise a revision\n- Modify: `{name}`\n\n{prose(185)}\n")
    return "\n".join(parts)


class Job:
    """The script for every model of a workload."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def __call__(self, request: Request) -> Reply:
        called = {call.name for call in request.calls}
        if request.is_subagent:
            return self._explore(request)
        if asks_for_a_summary(request):
            return Reply(prose(600))
        is_approved = "ExitPlanMode" in called or "The plan is approved" in request.text
        if "Plan mode is active" in request.text and not is_approved:
            return self._plan(request)
        if VERDICT in request.tools and VERDICT not in called:
            return self._read_cold(request)
        return self._execute(request)

    def _explore(self, request: Request) -> Reply:
        files = re.findall(r"Survey these: (.*)", request.text)[0].split()
        return _read_next(request, files, 120) or Reply(prose(1500))

    def _plan(self, request: Request) -> Reply:
        workload = self._workload
        called = [call.name for call in request.calls]
        explorers_sent = called.count("Agent")
        if explorers_sent < workload.explorers:
            return self._send_explorer(request, explorers_sent)
        read = _read_next(request, workload.files[: workload.reads], 400)
        if read:
            return read
        if "Write" not in called:
            write = Call("Write", {"file_path": plan_file(request), "content": plan_text(workload)})
            return Reply(prose(1500), (write,))
        # Called directly even where it is deferred, so that nobody is charged for a ToolSearch turn.
        return Reply(calls=(Call("ExitPlanMode", {}),))

    def _send_explorer(self, request: Request, explorers_sent: int) -> Reply:
        last_first = self._workload.files[::-1]
        start = explorers_sent * FILES_PER_EXPLORER
        files = last_first[start : start + FILES_PER_EXPLORER]
        brief = f"Survey these: {' '.join(files)}"
        return _act(400, "Agent", description="Survey", prompt=brief, subagent_type="Explore", **in_foreground(request))

    def _read_cold(self, request: Request) -> Reply:
        needed = [*self._workload.shared_files, *self._pending(request)]
        return _read_next(request, needed, 150) or _act(150, VERDICT, questions=[])

    def _execute(self, request: Request) -> Reply:
        """Do the step that was asked for or, if none was, whatever is left."""
        pending = self._pending(request)
        step = step_asked_for(request)
        if step is None:
            if pending:
                return self._work_on(request, pending[0])
            return Reply(prose(150))

        name = self._workload.edited[step - 1]
        if name in pending:
            return self._work_on(request, name)
        # A turn of its own, although planexec's prompt says that a report can go with the edit.
        if REPORT in request.tools:
            return Reply(calls=(Call(REPORT, {"step": step, "outcome": "done", "note": prose(20)}),))
        return Reply(prose(20))

    def _work_on(self, request: Request, name: str) -> Reply:
        read = _read_next(request, [*self._workload.shared_files, name], 150)
        if read:
            return read
        commands = [call.input["command"] for call in request.calls if call.name == "Bash"]
        looks = sum(name in command for command in commands)
        if looks < self._workload.looks:
            first = 1 + looks * LINES_PER_LOOK // 2
            last = first + LINES_PER_LOOK - 1
            return _act(350, "Bash", command=f"sed -n {first},{last}p {name}")
        return _act(600, "Edit", file_path=str(workdir(request) / name), old_string=BEFORE, new_string=AFTER)

    def _pending(self, request: Request) -> list[str]:
        folder = workdir(request)
        return [name for name in self._workload.edited if (folder / name).read_text().startswith(BEFORE)]


def asks_for_a_summary(request: Request) -> bool:
    """Say whether planexec wants a note for the next session, or Claude Code is compacting this one."""
    return "Call no tool" in request.latest or "Do NOT call any tools" in request.latest


def in_foreground(request: Request) -> dict[str, object]:
    """Return what keeps an Agent call in the foreground, if there is a choice. So nobody is charged for idle turns."""
    agent = next(tool for tool in request.body["tools"] if tool["name"] == "Agent")
    if "run_in_background" in agent["input_schema"]["properties"]:
        return {"run_in_background": False}
    return {}


def _read_next(request: Request, names: list[str], tokens: int) -> Reply | None:
    """Return a read of the first file that the session does not hold, if there is one."""
    folder = workdir(request)
    held = {call.input["file_path"] for call in request.calls if call.name == "Read"}
    for name in names:
        path = str(folder / name)
        if path not in held:
            return _act(tokens, "Read", file_path=path)
    return None


def _act(tokens: int, tool: str, /, **arguments: object) -> Reply:
    """Return a turn that calls a tool, with about `tokens` output tokens in all."""
    call_tokens = _TOKENS_AROUND_A_CALL + len(str(arguments)) // 4
    text = prose(max(1, tokens - call_tokens))
    return Reply(text, (Call(tool, arguments),))


def prose(tokens: int) -> str:
    """Return filler of about this size, or none if the size is not positive."""
    sentence = "The revision marker is read at import, so each module has to change on its own. "
    characters = max(0, tokens) * 4
    repeats = characters // len(sentence) + 1
    return (sentence * repeats)[:characters].strip()
