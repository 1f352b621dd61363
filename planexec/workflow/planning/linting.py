"""Holds a plan against the files before anyone else reads it."""

from planexec import events
from planexec.plans.lint import Lint
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.workflow.planning.planner import Planner
from planexec.workflow.shared.plan_store import PlanStore


async def lint_plan(journal: Journal, plans: PlanStore) -> Lint:
    """Lint the plan as it now stands on disk, and put the findings on the receipt."""
    await plans.take_up_edit()
    report = (await plans.files()).lint
    steps = journal.progress.steps
    titles = tuple(step.title for step in steps)
    finished = tuple(step.number for step in steps if step.state in ("done", "ticked"))
    journal.add(events.Linted(tuple(report.findings), titles, finished))
    return report


async def lint_and_repair(journal: Journal, plans: PlanStore, planner: Planner) -> None:
    """Lint the plan, and send labels that the files contradict back to the planner if it wrote them."""
    while True:
        report = await lint_plan(journal, plans)
        is_the_planners = journal.planning.saved is not None and journal.planning.saved.by_planner
        if not (report.errors and is_the_planners and planner.can_repair):
            return
        await planner.repair([Question("", finding.message) for finding in report.errors])


async def lint_questions(plans: PlanStore, *, strict: bool) -> list[Question]:
    """Return what the lint holds against a plan, in the form that a cold reader would put it."""
    report = (await plans.files()).lint
    findings = report.findings if strict else report.errors
    questions = []
    for finding in findings:
        step = plans.plan.step_at(finding.line or 0)
        questions.append(Question(str(step.number) if step else "", finding.message))
    return questions
