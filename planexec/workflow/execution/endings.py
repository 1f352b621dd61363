"""How an execution ends, in the words of the receipt."""

from planexec.errors import Status, Stop
from planexec.store.journal import Journal
from planexec.store.state.progress import History
from planexec.work import CheckFailed
from planexec.workflow.execution.decision import MAX_REVIEWS
from planexec.workflow.judging.judge import Judge

_LONGEST_ADVICE = 500


async def status_of_accepted_work(journal: Journal, judge: Judge) -> Status:
    if not await judge.has_work():
        return Status.NOTHING_TO_DO
    for dropped in journal.planning.dropped_unread:
        journal.note("amended-unread", f"an amendment that nobody read dropped {dropped}")
    if not journal.planning.checks:
        return Status.UNVERIFIED
    if journal.planning.dropped_unread:
        return Status.PASSED
    return Status.VERIFIED


def gave_up(history: History, reason: str) -> Stop:
    if reason == "preexisting":
        command = next(problem.check.command for problem in history.problems if isinstance(problem, CheckFailed))
        cause = f"`{command}` fails as it did before the run, for reasons outside the plan, so no retry was paid for."
        return Stop(Status.FAILED, cause, "The work is in place. Mend that failure, then `planexec resume RUN`.")
    if reason == "reviews":
        cause = f"The review still finds serious problems after {MAX_REVIEWS} rounds."
        return Stop(Status.FAILED, cause, "See `planexec show RUN --diff`; `planexec resume RUN` allows more rounds.")

    where = f"Step {history.step} is not done" if history.step else "The plan is not done"
    sentences = [f"{where}, and its tries are used up.", *map(str, history.problems)]
    if history.advice:
        sentences.append(f"The plan was left as it is: {history.advice[:_LONGEST_ADVICE]}")
    advice = "See `planexec show RUN --diff`; then `planexec resume RUN --escalate MODEL` or `planexec undo RUN`."
    return Stop(Status.FAILED, " ".join(sentences), advice)
