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

    @property
    def uncounted(self) -> list[str]:
        """Return the names of those whose cost is not known yet."""
        return [batch.name or order for order, batch in self.open.items() if not batch.is_counted]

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
