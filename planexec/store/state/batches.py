"""The message batches that a run has ordered and that the service may still hold."""

from dataclasses import dataclass

from planexec import events


@dataclass
class OpenBatch:
    record: events.BatchOrdered
    name: str | None = None
    """None if the run stopped before the service had answered."""
    is_counted: bool = False


class Batches:
    def __init__(self) -> None:
        self.open: dict[str, OpenBatch] = {}
        self._left_behind: set[str] = set()

    @property
    def uncounted(self) -> list[str]:
        """Return the names of those whose cost is not known yet."""
        return [batch.name or order for order, batch in self.open.items() if not batch.is_counted]

    def has_left_one_for(self, errand: str) -> bool:
        """Say whether the run stopped with a batch for this errand, whose answer may still be used."""
        records = [batch.record for order, batch in self.open.items() if order in self._left_behind]
        return any(record.position and record.errand == errand for record in records)

    def apply(self, event: events.Event) -> None:
        match event:
            case events.BatchOrdered():
                self.open[event.order] = OpenBatch(event)
            case events.BatchAccepted() if event.order in self.open:
                self.open[event.order].name = event.batch
            case events.Spent(order=str(order)) if order in self.open:
                self.open[order].is_counted = True
            case events.BatchClosed():
                self.open.pop(event.order, None)
            case events.Resumed() | events.WaitingForLimit():
                self._left_behind = set(self.open)
