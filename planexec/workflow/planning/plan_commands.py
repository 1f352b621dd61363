"""Which of a plan's own commands may run. A plan is untrusted text, so it takes a person or a rule."""

from planexec.config import claude_files
from planexec.policy.commands import is_a_check, is_allowed
from planexec.store.journal import Journal
from planexec.workflow.shared.plan_store import PlanStore


def final_commands(journal: Journal, plans: PlanStore) -> list[str]:
    """Return the plan's checks of the whole work, which count only where none is configured."""
    return [] if journal.setup.settings.verify else plans.plan.commands


def step_commands(plans: PlanStore) -> list[str]:
    return list(dict.fromkeys(step.check for step in plans.steps_to_do if step.check))


def all_commands(journal: Journal, plans: PlanStore) -> list[str]:
    return list(dict.fromkeys([*step_commands(plans), *final_commands(journal, plans)]))


def needing_approval(journal: Journal, plans: PlanStore) -> list[str]:
    """Return the plan's commands that nobody has approved, and that the executor could not run unasked either."""
    settings = journal.setup.settings
    allow = [*settings.allow, *claude_files.all_rules(journal.setup.origin, "allow")]
    forbid = claude_files.all_rules(journal.setup.origin, "ask", "deny")
    unapproved = []
    for command in all_commands(journal, plans):
        extends_verify = is_a_check(command, settings.verify) and is_allowed(command, [f"Bash({command})"], forbid)
        is_approved = command in journal.planning.approved_commands
        if not (is_approved or extends_verify or is_allowed(command, allow, forbid)):
            unapproved.append(command)
    return unapproved
