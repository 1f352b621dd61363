"""The executor: one model at a time, in as many sessions as it takes."""

from functools import cached_property
from os import fsdecode

from planexec import events as e
from planexec.claude import options
from planexec.claude.brief import Duty, Equipment
from planexec.claude.process import SessionGone
from planexec.claude.session import Session
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.policy.protection import Protection
from planexec.workflow import branch, checks
from planexec.workflow.consulting import advisor_tools, diff_for_models
from planexec.workflow.coverage import take_stock
from planexec.workflow.progress import Progress
from planexec.workflow.run import Run

_NOTHING_NEW = dict.fromkeys(("briefing", "plan", "replaces", "diff", "note", "problems", "answer", "interrupted"))


class Executor:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._session: Session | None = None
        self._opening: str | None = None

    def briefing(self) -> str:
        run = self._run
        guidance = run.rules.guidance(run.rules.identify(run.record.executor))
        return run.say("briefing.md", checks=run.record.commands, advisor=run.cast.advisor, guidance=guidance)

    async def begin(self, session: Session | None, *, knows_plan: bool, briefed: bool = False) -> None:
        """Take the snapshot. `session` is the planner's after a switch, or the cold reader's."""
        run = self._run
        if run.record.worktree:
            await branch.commit_the_users_changes(run)
        await run.snapshot("before")
        if session:
            self._session = session
            self._opening = self._message(
                briefing=None if briefed else self.briefing(),
                plan=None if knows_plan else run.plan_for_models,
                replaces=True,
            )

    async def work(self) -> None:
        """Until the model says that it has finished."""
        run = self._run
        await checks.run_baseline(run)
        run.emit(e.PhaseBegan("execute", str(run.record.executor)))
        session, message = await self._next_message()
        while (turn := await session.send(message)).paused:
            session, message = await self._hand_over(session)
        run.emit(e.Worked(turn.text))

    async def retry_or_escalate(self) -> None:
        run, record = self._run, self._run.record
        if record.tries <= run.settings.retries:
            return
        if record.rung == len(run.cast.ladder):
            tries = len(record.result.attempts)
            reasons = " ".join(problem.partition("\n")[0] for problem in record.result.attempts[-1].problems)
            advice = (
                "See `planexec show RUN --diff`; then `planexec resume RUN --escalate MODEL` or `planexec undo RUN`."
            )
            raise Stop(Status.FAILED, f"Not done after {tries} {'try' if tries == 1 else 'tries'}. {reasons}", advice)
        # A stronger model does better without the weaker one's history.
        await self._close()
        run.emit(e.Escalated(str(run.cast.ladder[record.rung])))

    async def _next_message(self) -> tuple[Session, str]:
        run, record = self._run, self._run.record
        problems = record.result.attempts[-1].problems if record.result.attempts else ()
        if self._session and (opening := self._opening):
            self._opening = None
            await self._session.assign(self._duty())
            run.emit(e.SessionOpened("executor", self._session.id))
            return self._session, opening
        if self._session:
            await self._session.assign(self._duty())
            return self._session, run.say("retry.md", problems=problems)

        answer = await self._pending_answer()
        if known := record.sessions.get("executor"):
            try:
                message = self._message(briefing=self.briefing(), problems=problems, answer=answer, interrupted=True)
                return await self._open(known), message
            except SessionGone:
                run.note("session-gone", "Claude Code no longer has the session, so a fresh one takes over", "info")
        return await self._fresh(problems=problems, answer=answer)

    async def _pending_answer(self) -> str | None:
        run = self._run
        if not (questions := run.record.result.questions):
            return run.record.answer
        answers = [run.record.answer] if run.record.answer else await run.user.answer(questions)
        if not answers:
            raise Stop(Status.UNDERSPECIFIED, "The executor's question is still open.", RESUME_WITH_ANSWER)
        run.emit(e.Asked(()))
        return f"{' '.join(asked.question for asked in questions)}\n\n{'; '.join(answers)}"

    async def _hand_over(self, session: Session) -> tuple[Session, str]:
        run = self._run
        run.note("fresh-session", f"moved to a fresh session at {session.context:,} tokens, to spend less", "info")
        await session.assign(self._duty(may_move_on=False))
        note = (await session.send(run.say("handover.md"))).text
        await self._close()
        return await self._fresh(note=note)

    async def _fresh(self, **extras: object) -> tuple[Session, str]:
        run = self._run
        diff = diff_for_models(run, await take_stock(run))
        run.emit(e.PhaseBegan("execute", str(run.record.executor)))
        message = self._message(briefing=self.briefing(), plan=run.plan_for_models, diff=diff, **extras)
        return await self._open(None), message

    async def _open(self, resume: str | None) -> Session:
        run = self._run
        self._session = await run.open_session(self._duty(), Equipment(options.WORKING, advisor_tools(run)), resume)
        run.emit(e.SessionOpened("executor", self._session.id))
        return self._session

    async def _close(self) -> None:
        if self._session:
            await self._session.close()
        self._session = None

    def _message(self, **parts: object) -> str:
        run = self._run
        # After a failure, what the last model called done is in doubt.
        done = [] if parts.get("problems") else sorted(run.record.result.steps_done)
        return run.say("execute.md", **_NOTHING_NEW | parts, task=run.task, done=done, scope=run.partial_scope)

    @cached_property
    def _protection(self) -> Protection:
        """One for all tries, since it remembers which ignored files the run made itself."""
        return Protection(self._run.project.root, map(fsdecode, self._run.workspace.before.unheld))

    def _duty(self, *, may_move_on: bool = True) -> Duty:
        run, progress = self._run, Progress(self._run)
        return Duty(
            "execute",
            run.record.executor,
            protection=self._protection,
            checks=run.record.commands,
            on_text=progress.on_text,
            on_edit=progress.on_edit,
            should_pause=lambda context: may_move_on and progress.should_move_on(context),
        )
