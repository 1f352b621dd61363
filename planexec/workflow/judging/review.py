"""Has another model read the diff, in a fresh, read-only session."""

from planexec import events
from planexec.claude import options
from planexec.claude.context import Arguments, SessionRole, SessionTools, Tool
from planexec.errors import Status, Stop
from planexec.results import Finding, Level, Model
from planexec.store.journal import Journal
from planexec.workflow.shared.plan_size import text_for
from planexec.workflow.shared.plan_store import PlanStore
from planexec.workflow.shared.sessions import Sessions
from planexec.workflow.shared.tool_schemas import list_of, object_of

_LEVELS: dict[str, Level] = {"critical": "error", "high": "error", "medium": "info", "low": "info"}
_FINDING = object_of(severity={"enum": list(_LEVELS)}, finding={"type": "string"})


async def review(journal: Journal, plans: PlanStore, sessions: Sessions, reviewer: Model, diff: str) -> list[Finding]:
    """Return the findings that are serious enough to send the work back."""
    render = sessions.render_prompt
    findings: list[Finding] = []

    async def take_findings(arguments: Arguments) -> str:
        for found in arguments["findings"]:
            findings.append(Finding(_LEVELS[found["severity"]], f"review-{found['severity']}", None, found["finding"]))
        return render("tools.md", tool=None)

    schema = object_of(findings=list_of(_FINDING))
    tool = Tool("findings", render("tools.md", tool="findings"), schema, take_findings, ends_turn=True)
    text = text_for(reviewer, journal.setup, plans, plans.steps_to_do)
    prompt = render("review.md", **text._asdict(), diff=diff, scope=plans.partial_scope)
    journal.add(events.PhaseBegan("review", str(reviewer)))
    session = await sessions.open(SessionRole("review", reviewer), SessionTools(options.LOOKING, [tool]))
    gave_findings = await sessions.ask_for(tool, session, prompt)
    await session.close()
    if not gave_findings:
        raise Stop(Status.FAILED, f"The reviewer, {reviewer.id}, gave no findings list.", "Try `planexec resume RUN`.")
    journal.add(events.Reviewed(tuple(findings)))
    return [finding for finding in findings if finding.level == "error"]
