"""All that is known of a run: one value, folded from its journal in the same way live and on resuming."""

from planexec import events
from planexec.errors import Invalid, Status
from planexec.results import Result
from planexec.store.receipt.receipt import Receipt
from planexec.store.runs import RunFolder
from planexec.store.state.batches import Batches
from planexec.store.state.execution import Execution
from planexec.store.state.ledger import Ledger
from planexec.store.state.planning import Planning
from planexec.store.state.progress import Progress, Stage
from planexec.store.state.setup import Setup


class RunState:
    """What reads a run is given this, or one of its parts. Only a `Journal` can add to it."""

    def __init__(self, folder: RunFolder) -> None:
        """Read the journal of a run that has started."""
        self.folder = folder
        stored = folder.events()
        started = next(stored, None)
        if not isinstance(started, events.Started):
            raise Invalid(f"Run {folder.id} stopped before it began.", "Start it again with `planexec run`.")

        self.setup = Setup(started, folder.relocate)
        self.planning = Planning()
        self.progress = Progress()
        self.execution = Execution()
        self.ledger = Ledger()
        self.batches = Batches()
        self._receipt = Receipt()

        self._fold(started)
        for event in stored:
            self._fold(event)

    @property
    def stage(self) -> Stage:
        """Return what the run has to do next, or would if it were resumed."""
        if self.execution.has_begun:
            return self.progress.stage
        return Stage.APPROVAL if self.planning.saved else Stage.PLANNING

    @property
    def result(self) -> Result:
        return self._receipt.result

    @property
    def spent_usd(self) -> float:
        """Return what the run has spent at known prices."""
        return self._receipt.phases.known_usd

    @property
    def is_finished(self) -> bool:
        """Say whether the run has ended with work that others can build on."""
        ended = self.setup.ended
        return ended is not None and ended.exit_code == 0 and ended is not Status.PLANNED

    def refuse_if_undone(self) -> None:
        if self.ledger.is_undone:
            run = self.folder.id
            raise Invalid(f"Run {run} was undone.", f"Bring its work back with `planexec undo {run}` first.")

    def _fold(self, event: events.Event) -> None:
        parts = (self.setup, self.planning, self.progress, self.execution, self.ledger, self.batches, self._receipt)
        for part in parts:
            part.apply(event)
