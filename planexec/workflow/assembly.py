"""Does the preflight, and hands each phase of a run what it needs."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from planexec import events
from planexec.store import locks
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow import worktree
from planexec.workflow.crossing.cold_read import ColdReader
from planexec.workflow.crossing.crossing import Crossing
from planexec.workflow.execution.advisor import advisor_tool
from planexec.workflow.execution.executor import Executor
from planexec.workflow.execution.executor_session import ExecutorSession
from planexec.workflow.execution.loop import StepLoop
from planexec.workflow.execution.messages import Messages
from planexec.workflow.execution.replanning import Replanning
from planexec.workflow.execution.report import report_tool
from planexec.workflow.execution.session_length import SessionLength
from planexec.workflow.execution.write_access import TreeAccess
from planexec.workflow.judging.baseline import Baseline
from planexec.workflow.judging.checks import Checks
from planexec.workflow.judging.further_trees import FurtherTrees
from planexec.workflow.judging.judge import Judge
from planexec.workflow.planning.approval import Approval
from planexec.workflow.planning.planner import Planner
from planexec.workflow.planning.quoting import Quoter
from planexec.workflow.preflight.batching import open_relay_if_needed
from planexec.workflow.preflight.models import ModelChoice
from planexec.workflow.preflight.sandboxing import prepare_sandbox, settle_sandbox
from planexec.workflow.shared.budget import RunBudget
from planexec.workflow.shared.commands import CommandRunner
from planexec.workflow.shared.diffs import Diffs
from planexec.workflow.shared.ignored_files import IgnoredFiles
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.run_group import RunGroup
from planexec.workflow.shared.sessions import open_sessions
from planexec.workflow.shared.team_policy import TeamPolicy
from planexec.workflow.shared.threads import in_thread, recorder_for_threads


@dataclass(frozen=True)
class Phases:
    """What `main.py` calls. No phase is given this."""

    planner: Planner
    approval: Approval
    reader: ColdReader
    crossing: Crossing
    executor_session: ExecutorSession
    baseline: Baseline
    further_trees: FurtherTrees
    steps: StepLoop


@asynccontextmanager
async def assemble_phases(journal: Journal, plans: PlanStore, run_group: RunGroup) -> AsyncIterator[Phases]:
    """Yield the phases of a run that has passed its preflight. Their sessions close on leaving."""
    user = run_group.user
    policy = TeamPolicy(journal, run_group.budget.spent_this_month)
    budget = RunBudget(journal, run_group.budget, policy)
    models = ModelChoice(journal, run_group.account, policy)
    journal.listeners[:0] = [budget.on_event, policy.on_event, models.on_event]

    journal.add(events.PhaseBegan("preflight"))
    async with AsyncExitStack() as opened:
        relay = await open_relay_if_needed(journal, opened)
        sandbox = await opened.enter_async_context(prepare_sandbox(journal))
        await models.choose()
        await settle_sandbox(journal, sandbox, run_group.account.extras)
        if journal.setup.started.worktree:
            await worktree.make_worktree(journal)
        if journal.setup.worktree and journal.setup.started.parent:  # its family shares the worktree
            opened.enter_context(locks.hold_tree(journal.setup.project, f"run {journal.folder.id}"))
        workspace = Workspace(journal, recorder_for_threads(journal))
        runner = await in_thread(CommandRunner, journal, sandbox, IgnoredFiles(journal, workspace))
        checks = Checks(journal, plans, workspace, runner)
        baseline = Baseline(journal, checks)
        if journal.setup.worktree:
            await worktree.prepare_worktree(journal, checks, baseline)

        sessions = await opened.enter_async_context(open_sessions(journal, run_group, budget, runner, relay))
        diffs = Diffs(workspace, sessions.templates)
        messages = Messages(journal, plans, sessions.templates, diffs, policy)
        executors_tools = [report_tool(sessions.templates)]
        if journal.setup.models.advisor:
            executors_tools.append(advisor_tool(journal, plans, sessions, diffs))

        planner = Planner(journal, plans, sessions, workspace, executors_tools)
        quoter = Quoter(journal, plans, run_group.account)
        approval = Approval(journal, plans, planner, quoter, models, user)
        reader = ColdReader(journal, plans, sessions, workspace, executors_tools)
        crossing = Crossing(journal, plans, planner, reader, quoter, policy, messages, user)

        access = TreeAccess(journal, plans, workspace, runner)
        length = SessionLength(journal, plans)
        executor_session = ExecutorSession(journal, sessions, messages, length, access, executors_tools)
        executor = Executor(journal, plans, executor_session, messages, user)
        further_trees = FurtherTrees(journal, plans, workspace.blobs, checks, baseline, sandbox)
        judge = Judge(journal, plans, workspace, checks, further_trees, sessions, diffs)
        replanning = Replanning(journal, plans, planner, messages, user)
        steps = StepLoop(journal, plans, workspace, executor, judge, replanning, approval)
        yield Phases(planner, approval, reader, crossing, executor_session, baseline, further_trees, steps)
