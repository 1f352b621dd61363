"""One scripted coding job. The script goes by the request and the disk, never by who is asking."""

import random
import re
import subprocess
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from planexec.testing import Call, Reply, Request
from planexec.testing.actors import VERDICT, plan_file, workdir

TASK = "Raise the revision of every module that the release touches."
BEFORE, AFTER = "REVISION = 1", "REVISION = 2"
FILES_PER_EXPLORER = 10
LINES_PER_LOOK = 60


@dataclass(frozen=True)
class Workload:
    name: str
    explorers: int
    reads: int
    edits: int
    looks: int
    seed: int = 0

    @property
    def files(self) -> list[str]:
        count = max(self.reads, self.edits) + self.explorers * FILES_PER_EXPLORER
        return [f"src/module_{number:02}.py" for number in range(count)]

    @property
    def edited(self) -> list[str]:
        return self.files[: self.edits]


STANDARD = (Workload("small", 0, 4, 2, 2), Workload("medium", 2, 10, 6, 4), Workload("large", 3, 18, 12, 5))


@cache
def _real_source() -> list[Path]:
    """Modules of 8 to 24 KB from this interpreter's standard library."""
    library = Path(sysconfig.get_path("stdlib"))
    folders = ("", "asyncio", "email", "json", "logging", "multiprocessing", "importlib", "unittest", "xml/dom", "http")
    return [p for f in folders for p in sorted((library / f).glob("*.py")) if 8_000 <= p.stat().st_size <= 24_000]


def make_repository(folder: Path, workload: Workload) -> None:
    (folder / "src").mkdir(parents=True)
    sources = random.Random(workload.seed).sample(_real_source(), len(workload.files))
    for name, source in zip(workload.files, sources, strict=True):
        (folder / name).write_bytes(f"{BEFORE}\n".encode() + source.read_bytes())
    commit_all(folder)


def commit_all(folder: Path) -> None:
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
    for command in (("init", "-q"), ("add", "-A"), (*identity, "commit", "-qm", "Start")):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)


def is_finished(folder: Path, workload: Workload) -> bool:
    return all((folder / name).read_text().startswith(f"{AFTER}\n") for name in workload.edited)


def _prose(tokens: int) -> str:
    sentence = "The revision marker is read at import, so each module has to change on its own. "
    return (sentence * (tokens * 4 // len(sentence) + 1))[: tokens * 4].strip()


def _act(tokens: int, tool: str, /, **arguments: object) -> Reply:
    """A turn of about `tokens` output tokens in all."""
    return Reply(_prose(max(1, tokens - 35 - len(str(arguments)) // 4)), (Call(tool, arguments),))


def plan_text(workload: Workload) -> str:
    steps = (
        f"### {number}. Raise a revision\n- Modify: `{name}`\n\n{_prose(185)}\n"
        for number, name in enumerate(workload.edited, 1)
    )
    return "# Raise the revisions\n\n## Steps\n" + "\n".join(steps)


class Job:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def __call__(self, request: Request) -> Reply:
        called = {call.name for call in request.calls}
        if request.is_subagent:
            return self._explore(request)
        if "Call no tool" in request.latest or "Do NOT call any tools" in request.latest:
            return Reply(_prose(600))  # asked for a summary
        if "Plan mode is active" in request.text and "ExitPlanMode" not in called:
            return self._plan(request)
        if VERDICT in request.tools and VERDICT not in called:
            return _read_next(request, self._pending(request), 150) or _act(150, VERDICT, questions=[])
        return self._execute(request)

    def _pending(self, request: Request) -> list[str]:
        return [name for name in self._workload.edited if (workdir(request) / name).read_text().startswith(BEFORE)]

    def _explore(self, request: Request) -> Reply:
        files = re.findall(r"Survey these: (.*)", request.text)[0].split()
        return _read_next(request, files, 120) or Reply(_prose(1500))

    def _plan(self, request: Request) -> Reply:
        workload, called = self._workload, [call.name for call in request.calls]
        if (sent := called.count("Agent")) < workload.explorers:
            files = workload.files[::-1][sent * FILES_PER_EXPLORER :][:FILES_PER_EXPLORER]
            schema = next(tool for tool in request.body["tools"] if tool["name"] == "Agent")["input_schema"]
            # In the foreground wherever there is a choice, so that nobody is charged for idle turns.
            waiting = {"run_in_background": False} if "run_in_background" in schema["properties"] else {}
            prompt = f"Survey these: {' '.join(files)}"
            return _act(400, "Agent", description="Survey", prompt=prompt, subagent_type="Explore", **waiting)
        if read := _read_next(request, workload.files[: workload.reads], 400):
            return read
        if "Write" not in called:
            return Reply(
                _prose(1500), (Call("Write", {"file_path": plan_file(request), "content": plan_text(workload)}),)
            )
        # Called directly even where it is deferred, so that nobody is charged for a ToolSearch turn either.
        return Reply(calls=(Call("ExitPlanMode", {}),))

    def _execute(self, request: Request) -> Reply:
        if not (pending := self._pending(request)):
            return Reply(_prose(150))
        name = pending[0]
        if read := _read_next(request, [name], 150):
            return read
        looks = sum(call.name == "Bash" and name in call.input["command"] for call in request.calls)
        if looks < self._workload.looks:
            first = 1 + looks * LINES_PER_LOOK // 2
            return _act(350, "Bash", command=f"sed -n {first},{first + LINES_PER_LOOK - 1}p {name}")
        return _act(600, "Edit", file_path=str(workdir(request) / name), old_string=BEFORE, new_string=AFTER)


def _read_next(request: Request, names: list[str], tokens: int) -> Reply | None:
    seen = {call.input["file_path"] for call in request.calls if call.name == "Read"}
    unread = (path for name in names if (path := str(workdir(request) / name)) not in seen)
    return _act(tokens, "Read", file_path=path) if (path := next(unread, None)) else None
