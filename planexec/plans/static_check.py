"""`check --static`: the lint alone, with no model and no run."""

from pathlib import Path

from planexec.errors import Status, Stop
from planexec.plans import document
from planexec.plans.earlier_list import with_earlier_list
from planexec.plans.lint import lint
from planexec.plans.tree import Tree
from planexec.project import Project
from planexec.results import Result


class StaticCheck:
    """Lists the project's files once, however many plans it is given."""

    def __init__(self, project: Project, *, strict: bool) -> None:
        self._project = project
        self._tree = Tree(project)
        self._strict = strict

    def of(self, path: Path) -> Result:
        """Return the steps of the plan in a file, and what the lint finds in it."""
        name = self._project.display(path)
        try:
            plan = document.load(path)
        except Stop as stop:
            return Result(status=stop.status, plan=name, error=str(stop))
        plan = with_earlier_list(plan, path, self._project)
        report = lint(plan, self._tree)
        result = Result(status=Status.OK, plan=name, findings=report.findings)
        result.steps = [step.title for step in plan.steps]
        result.steps_done = [step.number for step in plan.steps if step.ticked]
        if report.errors or (self._strict and report.findings):
            result.status = Status.UNDERSPECIFIED
            result.error = f"The plan does not match the files. Mend it, then `planexec check --static {name}`."
        return result
