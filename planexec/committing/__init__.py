"""Commits the changes of a run and its follow-ups in the user's own repository, and nothing else.

The commit is built from the ledger, not from the files on disk: each of the run's edits is made again on what HEAD
holds. `git commit` then runs on an index of its own, so that the user's hooks and signing apply.
"""

from planexec.committing.main import Commit, CommitResult, commit

__all__ = ["Commit", "CommitResult", "commit"]
