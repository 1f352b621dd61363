"""What the user has said to a run. It outranks the plan, and every session is given all of it."""

from planexec import events
from planexec.results import Question


class UsersWords:
    def __init__(self) -> None:
        self.all: list[str] = []
        self._sent = 0
        self._heard = 0
        self._open_questions: tuple[Question, ...] = ()

    @property
    def unheard(self) -> list[str]:
        """Return what no executor has responded to yet."""
        return self.all[self._heard :]

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Told(text=text) | events.Resumed(answer=str(text)) if text:
                self._add(text)
            case events.Heard():
                self._sent = max(self._sent, event.count)
            case events.Spent(speaker="main", phase="execute"):
                self._heard = self._sent
            case events.Asked():
                self._open_questions = event.questions

    def _add(self, text: str) -> None:
        """Keep an answer with its question, which a later session has not seen."""
        lines = [asked.question for asked in self._open_questions]
        self.all.append("\n".join([*lines, text]))
        self._open_questions = ()
