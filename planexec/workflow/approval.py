"""The user's word on a plan or an amendment, and which of its commands may run, and where.

A plan is untrusted text: without a person or a rule, its commands are confined.
"""

import json
import re
from collections.abc import Collection

from msgspec.structs import replace

from planexec import events
from planexec.config import claude_files
from planexec.errors import Status, Stop
from planexec.names import refuse_mistyped, same_model
from planexec.policy.commands import is_a_check, is_covered, is_forbidden
from planexec.store.journal import Journal
from planexec.store.state import RunState, Setup
from planexec.user import Change, Go, Proposal, Revise, Save, User
from planexec.workflow.models import ModelChoice
from planexec.workflow.plan_store import PlanStore
from planexec.workflow.planning import Planner, lint_and_repair
from planexec.workflow.quoting import quote_run

_INSTALLS = re.compile(
    r"""
    \b (?: (?:npm|pnpm|yarn|bun) [ ] (?:install|add|ci|i)
         | (?:uv[ ]pip|python3?[ ]-m[ ]pip|pip3?|gem|bundle|composer) [ ] (?:install|require)
         | (?:uv|poetry|pdm|cargo) [ ] add
         | go [ ] (?:get|install|mod[ ](?:tidy|download))
       ) \b
    """,
    re.VERBOSE,
)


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
        installs = installs_without_network(self._journal.setup, self._plans)
        if installs:
            rules = json.dumps([f"Bash({command} *)" for command in installs])
            self._journal.note(
                "needs-network",
                f"the plan installs packages, and the sandbox has no network: set `network = true` (or --network),"
                f" or `allow = {rules}`",
            )

    async def _vet_commands(self) -> None:
        """Approve the plan's edits unread, as naming a plan or --yes does. Its commands are confined or asked about."""
        unapproved = needing_approval(self._journal, self._plans)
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
        reply = ""
        while True:
            self._journal.add(events.PhaseBegan("approve"))
            proposal = await self._proposal(reply)
            reply = ""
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
                    reply = await self._planner.revise(feedback)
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

    async def _proposal(self, reply: str) -> Proposal:
        report = (await self._plans.files()).lint
        # Once work has begun, the files differ from the plan by design.
        findings = () if self._journal.execution.has_begun else tuple(report.findings)
        warnings = [note for note in self._journal.notes if note.level == "warning"]
        return Proposal(
            path=self._plans.path,
            text=self._plans.plan.body,
            findings=(*findings, *warnings),
            quote=await quote_run(self._journal, self._plans),
            executor=str(self._journal.setup.models.executor),
            commands=tuple(all_commands(self._journal, self._plans)),
            reply=reply,
        )

    async def _record(self, agreed: Collection[str], *, unread: bool) -> None:
        journal = self._journal
        skipped = [command for command in needing_approval(journal, self._plans) if command not in agreed]
        journal.withdraw_notes("unapproved-command")
        for command in skipped:
            journal.note("unapproved-command", f"the plan's check `{command}` is not run, since nobody approved it")

        route = journal.planning.route
        if route is None or not journal.execution.has_begun:
            # Anew, since the cache may have gone cold while the user was reading.
            quote = await quote_run(journal, self._plans)
            journal.add(events.Quoted(quote))
            route = quote.route
        final = [command for command in final_commands(journal, self._plans) if command not in skipped]
        steps = [command for command in step_commands(self._plans) if command not in skipped]
        unvouched = not_vouched_for(journal, self._plans)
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
            await self._models.resolve_and_probe()
        except Stop as stop:
            self._journal.add(events.Configured(previous))
            if not self._user.present:
                raise
            self._journal.note("unchanged", str(stop) if stop.status is Status.INVALID else stop.cause)


def final_commands(state: RunState, plans: PlanStore) -> list[str]:
    """Return the plan's checks of the whole work, bar those that are the user's too."""
    followed = state.planning.followed
    inherited = followed.checks if followed else ()
    commands = dict.fromkeys([*plans.plan.commands, *inherited])
    return [command for command in commands if command not in state.setup.settings.verify]


def step_commands(plans: PlanStore) -> list[str]:
    return list(dict.fromkeys(step.check for step in plans.steps_to_do if step.check))


def all_commands(state: RunState, plans: PlanStore) -> list[str]:
    return list(dict.fromkeys([*step_commands(plans), *final_commands(state, plans)]))


def not_vouched_for(state: RunState, plans: PlanStore) -> list[str]:
    """Return the plan's commands that nobody has approved, and that the executor could not run unconfined either."""
    settings = state.setup.settings
    allow = _allow_rules(state.setup)
    forbid = _forbidding_rules(state.setup)
    commands = []
    for command in all_commands(state, plans):
        is_permitted = (
            settings.permissions == "bypass" or is_a_check(command, settings.verify) or is_covered(command, allow)
        )
        is_approved = command in state.planning.approved_commands
        if not is_approved and (not is_permitted or is_forbidden(command, forbid)):
            commands.append(command)
    return commands


def needing_approval(state: RunState, plans: PlanStore) -> list[str]:
    """Return those of them that cannot be left to the sandbox: there is none, or a deny or ask rule matches."""
    commands = not_vouched_for(state, plans)
    if not state.setup.has_sandbox:
        return commands
    forbid = _forbidding_rules(state.setup)
    return [command for command in commands if is_forbidden(command, forbid)]


def installs_without_network(setup: Setup, plans: PlanStore) -> list[str]:
    """Return the plan's commands that fetch packages, if the sandbox would keep them from it."""
    if not setup.is_offline:
        return []
    allow = _allow_rules(setup)
    mentioned = dict.fromkeys(match[0].strip() for match in _INSTALLS.finditer(plans.plan.body))
    return [command for command in mentioned if not is_covered(command, allow)]


def _allow_rules(setup: Setup) -> list[str]:
    return [*setup.settings.allow, *setup.granted_rules, *claude_files.all_rules(setup.origin, "allow")]


def _forbidding_rules(setup: Setup) -> list[str]:
    return claude_files.all_rules(setup.origin, "ask", "deny")
