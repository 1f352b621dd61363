"""A user, an executor, checks and git, who take turns at random in one working tree.

Every line that is written is unique, and names its writer:

    user-N     the user's, outside any tool call
    during-N   the user's, saved while a command ran
    check-N    a check's
    run-N      the executor's

The plan lists `PATHS`. In `OTHERS`, which the executor never touches, the user and a teammate work at any time.
"""

import random
import subprocess
from itertools import count
from pathlib import Path

from stored_run import StoredRun, contents, write_file

from planexec import committing
from planexec.errors import Stop
from planexec.store.runs import Runs

PATHS = ("a.txt", "b.txt", "src/c.txt", "src/d.txt")
OTHERS = ("mine.md", "src/theirs.md", "new.md", "local/.env", "local/data.md")
HOUSEKEEPING = (
    ("add -A",),
    ("add -A", "commit -qm Work"),
    ("add -A", "commit -q --amend -m Amended", "reflog expire --expire=now --all", "prune --expire=now"),
    ("reset -q", "gc -q --prune=now"),
    ("stash -q",),
    ("stash -qu", "stash pop -q"),
)


def lines_in(folder):
    lines = set()
    for file in Path(folder).rglob("*.txt"):
        lines.update(file.read_text().splitlines())
    return lines


def written_by(lines, *writers):
    return {line for line in lines if line.startswith(writers)}


class Interleaving:
    def __init__(self, root, seed):
        self.root = root
        self.log = []
        self._random = random.Random(seed)
        self._numbers = count()
        self._owed = set()
        """The lines that the user has written, and has not removed."""
        self._copies = []
        """The folders of copies that the user has been told of."""
        self._checkpoints = [0]
        self._is_undone = False
        self._set_up_tree()
        self._run = StoredRun(root, listed=PATHS)

    def play(self):
        """Take turns, and check after each that the rules hold."""
        turns = {
            self._user_edits: 5,
            self._executor_writes: 4,
            self._executor_runs_command: 4,
            self._calls_overlap: 1,
            self._check_runs: 1,
            self._git_keeps_house: 2,
            self._user_works_during_a_call: 5,
            self._step_passes: 1,
            self._roll_back: 2,
            self._kill: 1,
            self._undo: 2,
        }
        for turn in self._random.choices(list(turns), list(turns.values()), k=self._random.randint(3, 14)):
            self.log.append(turn.__name__)
            turn()
            assert self._other_files() == self._users_other_files, "a file outside the plan has been touched"
        self._check_the_diff()
        self._check_the_commit()
        self._check_that_one_command_brings_all_back()

    def _set_up_tree(self):
        for path in PATHS[:3]:
            write_file(self.root / path, "".join(f"{self._line('user')}\n" for _ in range(5)))
        for path in OTHERS[:2]:
            write_file(self.root / path, f"{self._line('other')}\n")
        write_file(self.root / ".gitignore", "local/\n")
        self._owed = lines_in(self.root)
        self._git("init -q --template=")
        self._git("config user.name Test")
        self._git("config user.email test@localhost")
        self._git("add -A")
        self._git("commit -qm Start")
        self._user_edits()

    def _line(self, writer):
        return f"{writer}-{next(self._numbers)}"

    def _git(self, words):
        return subprocess.run(["git", *words.split()], cwd=self.root, capture_output=True, text=True).stdout

    def _other_files(self):
        return {path: file for path, file in contents(self.root).items() if path not in PATHS}

    def _edit(self, writer, path=None):
        """Insert, replace or delete lines, rewrite the file, or remove it."""
        file = self.root / (path or self._random.choice(PATHS))
        lines = file.read_text().splitlines() if file.exists() else []
        [kind] = self._random.choices(["insert", "replace", "delete", "rewrite", "remove"], [5, 4, 1, 1, 1])
        start = self._random.randint(0, len(lines))
        if kind == "insert":
            lines.insert(start, self._line(writer))
        elif kind == "replace":
            lines[start : start + self._random.randint(1, 2)] = [self._line(writer)]
        elif kind == "delete":
            del lines[start : start + 1]
        elif kind == "rewrite":
            lines = [self._line(writer)]
        write_file(file, "".join(f"{line}\n" for line in lines))
        if kind == "remove":
            file.unlink()
        self.log.append(f"  {writer}: {kind} in {file.name}, leaving {lines}")

    def _as_the_user(self, action):
        """Do something, and hold the user to it: what it removes is not owed, and what it writes is."""
        before = lines_in(self.root)
        action()
        after = lines_in(self.root)
        self._owed -= before - after
        self._owed |= written_by(after - before, "user", "during")
        self._users_other_files = self._other_files()

    def _user_works_during_a_call(self):
        if not self._is_running():
            return
        with self._random.choice([self._run.command, self._run.check])():
            for _ in range(self._random.randint(1, 3)):
                action = self._random.choice([self._save_another_file, self._pull, self._stash_and_pop, self._commit])
                self.log.append(f"  {action.__name__}")
                self._as_the_user(action)

    def _save_another_file(self):
        self._edit("other", self._random.choice(OTHERS))

    def _pull(self):
        """Do what a pull does: move HEAD, and a file with it."""
        write_file(self.root / OTHERS[1], f"{self._line('other')}\n")
        self._git(f"add {OTHERS[1]}")
        self._git(f"commit -qm Theirs -- {OTHERS[1]}")

    def _stash_and_pop(self):
        """Bring back the user's work that an earlier call saw them stash, or else stash it."""
        if "others" in self._git("stash list -1"):
            self._git("stash pop -q")
        else:
            self._git("stash push -qu -m others -- *.md")

    def _commit(self):
        self._git("commit -qam Work")

    def _user_edits(self):
        self._as_the_user(lambda: self._edit("user"))

    def _check_runs(self):
        self._as_the_user(lambda: self._edit("check"))

    def _git_keeps_house(self):
        commands = self._random.choice(HOUSEKEEPING)
        self.log.append(f"  git {commands}")
        self._as_the_user(lambda: [self._git(words) for words in commands])

    def _is_running(self):
        """Resume if need be. A run that is undone cannot go on."""
        if self._run.workspace is None:
            self._run.resume()
        return not self._is_undone

    def _executor_writes(self):
        if self._is_running():
            path = self._random.choice(PATHS)
            call = self._run.begin_call(path)
            self._edit("run", path)
            self._run.workspace.tracker.end(call)

    def _executor_runs_command(self):
        if self._is_running():
            with self._run.command():
                self._command_works()

    def _command_works(self):
        for _ in range(self._random.randint(0, 2)):
            self._edit("run")
        # Last, since a save that the same command then overwrites was never there to be seen.
        if self._random.random() < 0.3:
            self._as_the_user(lambda: self._edit("during"))

    def _calls_overlap(self):
        """One subagent writes a file while another's command is running."""
        if self._is_running():
            with self._run.command():
                self._command_works()
                self._executor_writes()

    def _kill(self):
        if self._is_running():
            path = self._random.choice(PATHS)
            self._run.begin_call()
            self._edit("run", path)
            self._command_works()
            self._run.kill()
            # Not a removal, which leaves no time by which to tell it from the command's work.
            self._user_saves_a_new_line(path)
            self._run.resume()

    def _user_saves_a_new_line(self, path):
        def append():
            file = self.root / path
            text = file.read_text() if file.exists() else ""
            write_file(file, f"{text}{self._line('user')}\n")

        self._as_the_user(append)

    def _step_passes(self):
        if self._is_running():
            self._checkpoints.append(self._run.workspace.ledger.checkpoint)

    def _roll_back(self):
        if not self._is_running():
            return
        before = lines_in(self.root)
        self._run.workspace.roll_back(self._checkpoints[-1])
        removed = before - lines_in(self.root)
        assert not written_by(removed, "user", "check"), "a roll-back removed lines that were not the run's"
        assert removed <= self._lines_in_copies(), "a roll-back kept no copy of what it removed"

    def _undo(self):
        force = self._random.random() < 0.4
        before = lines_in(self.root)
        was_undone = self._is_undone
        is_made = self._try_undo(force=force)
        removed = before - lines_in(self.root)
        self.log.append(f"  force={force} made={is_made}")
        if not is_made:
            assert lines_in(self.root) == before, "an undo that was refused changed the tree"
        elif not (force or was_undone):
            assert not written_by(removed, "user", "check"), "undo removed lines that were not the run's"

    def _try_undo(self, *, force):
        self._run.workspace = None
        try:
            outcome = self._run.undo(force=force)
        except Stop as refusal:
            assert "edited since" in refusal.cause or "changed no file" in refusal.cause or "not in" in refusal.cause
            return False
        self._is_undone = not outcome.is_present
        if outcome.copies:
            self._copies.append(outcome.copies)
        return True

    def _lines_in_copies(self):
        """Return the lines in the folders that `undo` or the journal has named."""
        journal = self._run.folder.journal.read_text()
        named = [folder for folder in self._run.folder.discarded.glob("*") if str(folder) in journal]
        lines = set()
        for folder in [*named, *self._copies]:
            lines |= lines_in(folder)
        return lines

    def _check_the_diff(self):
        added = {line[1:] for line in self._run.diff().splitlines() if line.startswith("+")}
        assert not written_by(added, "user", "check", "other"), "the diff shows lines that were not the run's"

    def _check_the_commit(self):
        try:
            outcome = committing.commit(Runs.near(self.root), self._run.folder)
        except Stop as refusal:
            self.log.append(f"  not committed: {refusal.cause}")
            return
        assert set(outcome.commits[0].paths) <= set(PATHS), "a file outside the plan has been committed"

    def _check_that_one_command_brings_all_back(self):
        missing = self._owed - lines_in(self.root)
        if not self._try_undo(force=False):
            self._try_undo(force=True)
        assert not missing - lines_in(self.root) - self._lines_in_copies(), "lines of the user's are lost"
