"""How an execution ends, in the words of the receipt."""

from planexec.errors import Invalid, Status, Stop
from planexec.store.journal import Journal
from planexec.store.state.progress import History
from planexec.store.state.setup import Setup
from planexec.work import CheckFailed
from planexec.workflow.execution.decision import MAX_REVIEWS
from planexec.workflow.judging.judge import Judge

_LONGEST_ADVICE = 500


def refuse_unreachable_requirement(setup: Setup) -> None:
    if setup.executes and setup.settings.require == "verified" and not setup.settings.evidence:
        cause = '`require = "verified"` cannot be met with `evidence = false`.'
        raise Invalid(cause, "Try `planexec resume RUN --evidence`, or `planexec resume RUN --require passed`.")


async def status_of_accepted_work(journal: Journal, judge: Judge) -> Status:
    """Return how far the checks vouch for the work, or stop the run if `require` asks for more."""
    if not await judge.has_work():
        return Status.NOTHING_TO_DO
    for dropped in journal.planning.dropped_unread:
        journal.note("amended-unread", f"an amendment that nobody read dropped {dropped}")

    required = journal.setup.settings.require
    weighed = journal.execution.weighed
    if not journal.planning.checks or weighed is None:
        if required:
            cause = f"`require` asks for {required}, and there was no check to run."
            raise Stop(Status.FAILED, cause, "The work is in place. Try `planexec resume RUN --verify COMMAND`.")
        return Status.UNVERIFIED
    if weighed.evidence and not weighed.doubts:
        return Status.VERIFIED
    if required == "verified":
        doubts = "; ".join(doubt.message for doubt in weighed.doubts)
        advice = (
            'The work is in place. Ask for what is missing with `planexec resume RUN --answer "..."`,'
            " or accept it with `planexec resume RUN --require passed`."
        )
        raise Stop(Status.FAILED, f"The checks passed, but `require` asks for verified, and {doubts}.", advice)
    return Status.PASSED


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
