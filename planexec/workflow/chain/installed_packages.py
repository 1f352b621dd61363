"""Hands on the packages that the runs before installed."""

from collections.abc import Sequence

from planexec.errors import Status, Stop
from planexec.spelling import list_some
from planexec.store.journal import Journal
from planexec.store.worktree.inheriting import Lineage, unmix_installations
from planexec.workflow.chain.links import latest_among


def settle(journal: Journal, ancestors: Sequence[Journal]) -> list[str]:
    """Make each installation in the run's worktree whole, and return those that had to be copied afresh.

    Raise Stop if two plans need different versions and there is no `setup` to install the right ones.
    """
    setup = journal.setup
    rivals_by_path = unmix_installations(setup.project.root, _lineage(journal, ancestors))
    for path, rivals in rivals_by_path.items():
        if not rivals:
            continue
        cause = f"The plans before this one left different versions of {list_some(rivals)} in {path}."
        if not setup.settings.setup:
            advice = 'Name the command that installs your packages: `planexec resume RUN --setup "COMMAND"`.'
            raise Stop(Status.FAILED, cause, advice)
        journal.note("rival-packages", f"{cause} It got those of one plan, for `setup` to bring up to date")
    return list(rivals_by_path)


def _lineage(journal: Journal, ancestors: Sequence[Journal]) -> Lineage:
    parents = latest_among(ancestors)
    earlier = [ancestor for ancestor in ancestors if ancestor not in parents]
    shared = earlier
    for parent in parents:
        shared = [ancestor for ancestor in shared if ancestor.folder.id in parent.setup.started.after]

    users_tree = journal.setup.origin.root
    return Lineage(
        parents=[parent.setup.project.root for parent in reversed(parents)],
        base=shared[-1].setup.project.root if shared else users_tree,
        earlier=[users_tree, *(ancestor.setup.project.root for ancestor in earlier)],
    )
