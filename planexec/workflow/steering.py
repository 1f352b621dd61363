"""What the user does to a run while it is going: tell it something, pause it, or stop it."""

from collections.abc import Sequence

import anyio

from planexec import events
from planexec.errors import RESUME, Status, Stop
from planexec.store import inbox
from planexec.store.journal import Journal
from planexec.threads import in_thread
from planexec.user import Pause, User
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.run_group import RunGroup
from planexec.workflow.steps import find_restart_point
from planexec.workspace.workspace import Workspace


async def take_orders(journals: Sequence[Journal], run_group: RunGroup, whole_command: anyio.CancelScope) -> None:
    """Act on what reaches the inboxes of a command's runs, until cancelled."""
    while True:
        await anyio.sleep(inbox.POLL_SECONDS)
        going = [journal for journal in journals if journal.setup.ended is None]
        for journal in going:
            for order in inbox.take(journal.folder):
                if order.kind == "tell":
                    _tell(journal.folder.id, order.text, going)
                elif order.kind == "stop":
                    whole_command.cancel()
                elif journal.folder.id in run_group.pausable:
                    run_group.pausable[journal.folder.id].cancel()


def _tell(run: str, text: str, going: Sequence[Journal]) -> None:
    """Tell a run something. The name of a chain stands for each of its runs."""
    for journal in going:
        if run in (journal.folder.id, journal.setup.started.chain):
            journal.add(events.Told(text))


async def consult_user(journal: Journal, plans: PlanStore, user: User) -> None:
    """Ask how a run that is paused, with its sessions closed, is to go on."""
    journal.add(events.PhaseBegan("pause"))
    workspace = Workspace(journal)
    diff = await in_thread(lambda: workspace.diff(workspace.all_changes(with_unclaimed=True)))
    can_restart = journal.execution.has_begun and journal.progress.current is not None
    steer = await user.steer(Pause(diff, can_restart))

    if steer.words:
        journal.add(events.Told(steer.words))
    if steer.action == "stop":
        raise Stop(Status.INTERRUPTED, "Stopped.", RESUME)
    if steer.action == "restart":
        steps, checkpoint = await find_restart_point(journal, plans)
        journal.add(events.Restarted(steps, checkpoint))


def note_unheard_words(journal: Journal) -> None:
    if journal.words.unheard:
        journal.note("unheard", f"no model was left to hear this: {' '.join(journal.words.unheard)}")
