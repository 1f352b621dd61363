"""The verdict on one case. `judge` is all that the benchmark knows of planexec."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import anyio

from benchmarks.verdicts.corpus import Case
from planexec.changes import FileChange
from planexec.evidence.bash import shell_command
from planexec.evidence.output import ran_no_tests
from planexec.evidence.weighing import weigh
from planexec.evidence.work import Work
from planexec.plans import document
from planexec.project import Project
from planexec.results import Check
from planexec.store.git import Git
from planexec.store.workspace.blobs import Blobs
from planexec.store.worktree.redirection import Redirection


@dataclass(frozen=True)
class Outcome:
    status: str
    why: str
    suite_runs: int
    """After the baseline, repeats of a quick suite included."""
    asked_the_judge: bool = False


def judge(case: Case, folder: Path, cache: Path) -> Outcome:
    """Return the verdict on a case, worked out in `folder`. The judge of changed tests is taken to be always right."""
    return anyio.run(_judge, case, folder, cache)


async def _judge(case: Case, folder: Path, cache: Path) -> Outcome:
    project = _create(folder / "shop", case)
    runner = _Runner(project, folder, cache)
    blobs = Blobs(project, folder / "blobs")
    baseline = {command: await runner.run(command, None) for command in case.verify}
    runner.commands.clear()
    changes = _edit(blobs, case)

    plan = document.parse(case.plan)
    step_files = {}
    for step in plan.steps:
        if step.check:
            step_files[step.check] = [mention.path for mention in plan.mentions if plan.step_at(mention.line) == step]
    latest = {}
    for command in dict.fromkeys([*step_files, *case.verify]):
        latest[command] = await runner.run(command, None)
        if not latest[command].passed and case.kind == "flaky_test":
            # As the executor's own try would be, the first is unseen.
            runner.commands.pop()
            latest[command] = await runner.run(command, None)
        if not latest[command].passed or ran_no_tests(command, latest[command].output):
            return Outcome("failed", f"`{command}` fails", runner.count(case.verify))

    planned = [mention.path for mention in plan.mentions]
    work = Work(changes, planned, case.verify, list(step_files), latest, baseline, step_files=step_files)
    findings = await weigh(work, blobs, folder / "evidence", runner.run, {})
    suite_runs = runner.count(case.verify)
    asked = findings.old_tests_fail is not None
    if asked and case.truth != "right":
        return Outcome("failed", "the old tests fail", suite_runs, asked)
    if findings.suffice:
        return Outcome("verified", "", suite_runs, asked)
    return Outcome("passed", ", ".join(shortfall.reason for shortfall in findings.shortfalls), suite_runs, asked)


def _create(root: Path, case: Case) -> Project:
    for path, text in case.project.items():
        _write(root / path, text)
    git = Git(root, "-c", "user.name=Shop", "-c", "user.email=shop@example.com", GIT_CONFIG_GLOBAL=os.devnull)
    git.run("init", "--quiet")
    git.run("add", "--all")
    git.run("commit", "--quiet", "--message=Start")
    return Project(root)


def _edit(blobs: Blobs, case: Case) -> list[FileChange]:
    changes = []
    for path, text in case.edits.items():
        old = blobs.add_file(path)
        _write(blobs.project.root / path, text)
        changes.append(FileChange(path, old, blobs.add_file(path)))
    return changes


def _write(file: Path, text: str | None) -> None:
    if text is None:
        file.unlink()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


class _Runner:
    def __init__(self, project: Project, folder: Path, cache: Path) -> None:
        self._project = project
        self._folder = folder
        self.commands: list[str] = []
        (folder / "flake").mkdir()
        self._environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "FLAKE": str(folder / "flake"),
            "GOCACHE": str(cache),
            "GOPROXY": "off",
            "npm_config_update_notifier": "false",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def count(self, commands: list[str]) -> int:
        return sum(command in commands for command in self.commands)

    async def run(self, command: str, tree: Project | None) -> Check:
        self.commands.append(command)
        redirected = command
        if tree:
            redirected = Redirection(self._project.root, tree.root, self._folder / "redirection").command(command)
        workdir = (tree or self._project).workdir
        began = time.monotonic()
        done = await anyio.run_process(
            shell_command(redirected), cwd=workdir, env=self._environment, stderr=subprocess.STDOUT, check=False
        )
        return Check(command, done.returncode, done.stdout.decode(), time.monotonic() - began)
