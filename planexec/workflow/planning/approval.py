"""The quote, and the user's word on a plan or on an amendment to it."""

import json
from collections.abc import Collection

from msgspec.structs import replace

from planexec import events
from planexec.errors import Status, Stop
from planexec.names import refuse_mistyped, same_model
from planexec.store.journal import Journal
from planexec.user import Change, Go, Proposal, Revise, Save, User
from planexec.workflow.planning import plan_commands
from planexec.workflow.planning.linting import lint_and_repair
from planexec.workflow.planning.planner import Planner
from planexec.workflow.planning.quoting import quote_run
from planexec.workflow.preflight.models import ModelChoice
from planexec.workflow.shared.plan_store import PlanStore


class Approval:
    def __init__(self, journal: Journal, plans: PlanStore, planner: Planner, models: ModelChoice, user: User) -> None:
        self._journal = journal
        self._plans = plans
        self._planner = planner
        self._models = models
        self._user = user

    async def obtain(self) -> bool:
        """Have the plan approved if it is not yet. Return False if the user keeps it and stops."""
        if self._journal.planning.is_approved:
            if self._journal.planning.confined_checks and not self._journal.setup.has_sandbox:
                await self._vet_commands()  # it was approved before a stop, when the sandbox still worked
            return True
        if self._journal.planning.feedback:  # the run was stopped while the planner was revising
            await self._planner.revise(self._journal.planning.feedback)
            await self._lint_anew()
        self._warn_of_installs()
        if self._needs_reading():
            return await self._propose()
        await self._vet_commands()
        return True

    async def renew(self) -> None:
        """Settle anew which commands run, since `resume` may have brought other checks or rules."""
        if self._journal.planning.is_approved:
            await self._vet_commands()

    def _warn_of_installs(self) -> None:
        self._journal.withdraw_notes("needs-network")
        installs = plan_commands.installs_without_network(self._journal.setup, self._plans)
        if installs:
            rules = json.dumps([f"Bash({command} *)" for command in installs])
            self._journal.note(
                "needs-network",
                f"the plan installs packages, and the sandbox has no network: set `network = true` (or --network),"
                f" or `allow = {rules}`",
            )

    async def _vet_commands(self) -> None:
        """Approve the plan's edits unread, as naming a plan or --yes does. Its commands are confined or asked about."""
        unapproved = plan_commands.needing_approval(self._journal, self._plans)
        may_ask = unapproved and not self._journal.setup.preapproved
        is_agreed = may_ask and await self._user.approve_commands(unapproved)
        await self._record(unapproved if is_agreed else (), unread=True)

    def _needs_reading(self) -> bool:
        setup = self._journal.setup
        saved = self._journal.planning.saved
        if setup.preapproved or saved is None:
            return False
        if not self._journal.execution.has_begun:
            return setup.kind == "run"
        # A handoff runs unattended without --yes, and so does the amendment that its --plan asks for.
        return saved.by_planner and (setup.kind == "run" or self._user.approves)

    async def _propose(self) -> bool:
        while True:
            self._journal.add(events.PhaseBegan("approve"))
            proposal = await self._proposal()
            with self._planner.awaiting_approval(executes_too=self._would_planner_execute(proposal)):
                decision = await self._user.approve(proposal)
            await self._plans.take_up_edit()
            match decision:
                case Go():
                    await self._record(proposal.commands, unread=False)
                    return True
                case Save():
                    return False
                case Revise(feedback):
                    self._journal.add(events.RevisionAsked(feedback))
                    await self._planner.revise(feedback)
                case Change():
                    await self._change(decision)
            await self._lint_anew()

    async def _lint_anew(self) -> None:
        if not self._journal.execution.has_begun:
            await lint_and_repair(self._journal, self._plans, self._planner)

    def _would_planner_execute(self, proposal: Proposal) -> bool:
        """Say whether the work would go on in the planner's session and on its model, and so with its cache."""
        models = self._journal.setup.models
        if models.planner is None or proposal.quote.route == "handoff":
            return False
        return same_model(models.planner.id, models.executor.id)

    async def _proposal(self) -> Proposal:
        report = (await self._plans.files()).lint
        # Once work has begun, the files differ from the plan by design.
        findings = () if self._journal.execution.has_begun else tuple(report.findings)
        return Proposal(
            path=self._plans.path,
            text=self._plans.plan.body,
            findings=findings,
            quote=await quote_run(self._journal, self._plans),
            executor=str(self._journal.setup.models.executor),
            commands=tuple(plan_commands.all_commands(self._journal, self._plans)),
        )

    async def _record(self, agreed: Collection[str], *, unread: bool) -> None:
        journal = self._journal
        skipped = [command for command in plan_commands.needing_approval(journal, self._plans) if command not in agreed]
        journal.withdraw_notes("unapproved-command")
        for command in skipped:
            journal.note("unapproved-command", f"the plan's check `{command}` is not run, since nobody approved it")

        route = journal.planning.route
        if route is None or not journal.execution.has_begun:
            quote = await quote_run(
                self._journal, self._plans
            )  # anew, since the cache may have gone cold while the user was reading
            journal.add(events.Quoted(quote))
            route = quote.route
        final = [command for command in plan_commands.final_commands(journal, self._plans) if command not in skipped]
        steps = [command for command in plan_commands.step_commands(self._plans) if command not in skipped]
        unvouched = plan_commands.not_vouched_for(journal, self._plans)
        confined = tuple(command for command in unvouched if command not in (*agreed, *skipped))
        journal.add(events.Approved(route, (*journal.setup.settings.verify, *final), tuple(steps), unread, confined))

    async def _change(self, change: Change) -> None:
        previous = self._journal.setup.settings
        settings = replace(previous, via=change.via or previous.via)
        if change.exec:
            settings = settings.with_executor(change.exec, keep_route=change.via is not None)
        if settings == previous:
            return
        self._journal.add(events.Configured(settings, ("exec",) if change.exec else ()))
        try:
            refuse_mistyped(settings.exec, "executor")
            await self._models.choose()
        except Stop as stop:
            self._journal.add(events.Configured(previous))
            if not self._user.present:
                raise
            self._journal.note("unchanged", str(stop) if stop.status is Status.INVALID else stop.cause)
