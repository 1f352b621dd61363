"""What takes the place of AskUserQuestion in a planner's session when nobody is there, at a twentieth of the tokens.

The planner has no use for either. The executor that inherits its session can still stop the run with a question.
"""

from planexec import events
from planexec.claude.context import Arguments, Tool
from planexec.errors import RESUME_WITH_ANSWER, Status, Stop
from planexec.prompts import Templates
from planexec.results import Question
from planexec.store.journal import Journal
from planexec.workflow.shared.tool_schemas import object_of


def question_tool(journal: Journal, templates: Templates) -> Tool:
    """Return what stands in for AskUserQuestion when nobody is there, at a twentieth of the tokens.

    The planner has no use for either. The executor that inherits its session can still stop the run with a question.
    """

    async def ask(arguments: Arguments) -> str:
        question = Question("", str(arguments["question"]))
        journal.add(events.Asked((question,)))
        raise Stop(Status.UNDERSPECIFIED, "The executor has stopped to ask a question.", RESUME_WITH_ANSWER)

    return Tool("ask_user", templates.render("question-tool.md"), object_of(question={"type": "string"}), ask)
