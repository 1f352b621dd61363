"""The tool by which a stuck executor puts a question to a stronger model, in a fresh, read-only session."""

from planexec import events
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool
from planexec.store.journal import Journal
from planexec.store.workspace.workspace import Workspace
from planexec.workflow.shared.diffs import diff_of_all_work
from planexec.workflow.shared.plan_size import text_for
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.sessions import Sessions
from planexec.workflow.shared.tool_schemas import object_of

MAX_CALLS = 3


def advisor_tool(journal: Journal, plans: PlanStore, sessions: Sessions, workspace: Workspace) -> Tool:
    async def advise(arguments: Arguments) -> str:
        advisor = journal.setup.models.advisor
        if advisor is None or journal.execution.advisor_calls >= MAX_CALLS:
            return sessions.render_prompt("denied.md", why="advice-used-up")
        diff = await diff_of_all_work(workspace, sessions.templates)
        in_hand = [step for step in plans.steps_to_do if step.number == journal.progress.current]
        text = text_for(advisor, journal.setup, plans, in_hand)
        prompt = sessions.render_prompt("advise.md", **text._asdict(), question=arguments["question"], diff=diff)
        executor = journal.execution.session.model if journal.execution.session else None
        journal.add(events.PhaseBegan("advisor", str(advisor)))
        try:
            session = await sessions.open(SessionRole("advisor", advisor), SessionTools(options.LOOKING))
            turn = await session.send(prompt)
            await session.close()
        finally:
            journal.add(events.PhaseBegan("execute", executor))
        return turn.text or turn.notes

    description = sessions.render_prompt("tools.md", tool="advisor")
    return Tool("advisor", description, object_of(question={"type": "string"}), advise)
