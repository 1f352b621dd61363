"""Keeps the steps that a cold reader listed for later commands on the same plan, so that all number them alike."""

from itertools import islice
from pathlib import Path

from planexec.plans.document import Plan, parse
from planexec.plans.listing import text_digest
from planexec.project import Project
from planexec.store.runs import Runs

LISTED_NOTE = "steps-listed"
"""The code of the note on the receipt of a run whose steps were listed."""
_RUNS_LOOKED_AT = 200


def with_earlier_list(plan: Plan, path: Path, project: Project) -> Plan:
    """Return a plan with the steps that were last listed for its file, unless its text has changed since."""
    if plan.is_labelled:
        return plan
    shown = project.display(path)
    for folder, result in islice(Runs(project).results(), _RUNS_LOOKED_AT):
        if result.plan != shown or all(finding.code != LISTED_NOTE for finding in result.findings):
            continue
        from planexec.store.journal import Journal

        listed = Journal(folder).planning.listed_lines(text_digest(plan.text))
        return parse(plan.text, listed) if listed else plan
    return plan
