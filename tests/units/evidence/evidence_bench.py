"""A small repository, an executor's edits to it, and a record of where each check ran."""

import subprocess
import sys

import anyio

from planexec.changes import FileChange
from planexec.checks.bash import shell_command
from planexec.checks.evidence import weigh
from planexec.checks.memory import CheckMemory
from planexec.checks.sides import divide
from planexec.checks.tree_copy import EarlierOutput, TreeCopy
from planexec.checks.trials import Work
from planexec.project import Project
from planexec.results import Check
from planexec.store.git import Git
from planexec.workspace.blobs import Blobs

PYTHON = f"{sys.executable} -B"
SUITE = f"{PYTHON} -m unittest discover -s tests"


class Bench:
    def __init__(self, folder, files, *, is_git=True):
        self.root = folder.resolve() / "project"
        self.scratch = folder.resolve() / "evidence"
        self.git = Git(self.root, "-c", "user.name=A", "-c", "user.email=a@example.com")
        self.write(files)
        if is_git:
            self.git.run("init", "-q")
            self.git.run("add", "-A")
            self.git.run("commit", "-qm", "Start")
        self.blobs = Blobs(Project(self.root), folder / "blobs")
        self.originals = {}
        self.memory = CheckMemory()
        self.output = EarlierOutput(self.blobs, folder / "output")
        self.seconds = {}
        self.in_copy = []

    def write(self, files):
        for path, text in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                file.unlink()
            else:
                file.write_text(text)

    def edit(self, files):
        self.output.keep()
        for path in files:
            self.originals.setdefault(path, self.blobs.add_file(path))
        self.write(files)
        self.changes = [FileChange(path, old, self.blobs.add_file(path)) for path, old in self.originals.items()]

    def sides(self, planned, user_checks=(SUITE,), plan_checks=()):
        return divide(self.changes, self.blobs, planned, user_checks, plan_checks)

    def copy(self):
        return TreeCopy(self.blobs, self.output, self.scratch, is_mounted=False)

    def text(self, version):
        return self.blobs.read(version).decode()

    def check(self, command, tree=None):
        """Run a check. It takes ten seconds unless `seconds` says otherwise, and exit code 124 is a time-out."""
        if tree:
            self.in_copy.append(command)
        workdir = tree.workdir if tree else self.root
        done = subprocess.run(shell_command(command), cwd=workdir, capture_output=True, text=True)
        exit_code = None if done.returncode == 124 else done.returncode
        return Check(command, exit_code, done.stdout + done.stderr, self.seconds.get(command, 10))

    def weigh(self, planned=("app.py",), user_checks=(SUITE,), plan_checks=(), **known):
        async def run(command, tree):
            return self.check(command, tree)

        latest = {command: self.check(command) for command in (*user_checks, *plan_checks)}
        work = Work(self.changes, planned, user_checks, plan_checks, latest, **known)
        return anyio.run(weigh, work, self.blobs, self.copy(), run, self.memory)


def unit_test(statement):
    return f"import unittest\nimport app\n\nclass T(unittest.TestCase):\n    def test(self):\n        {statement}\n"


def suffice(findings):
    """Say whether the run would be `verified`, provided that a judge accepts any changed tests."""
    return findings.evidence is not None and not findings.shortfalls
