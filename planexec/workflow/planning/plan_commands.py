"""Which of a plan's own commands may run, and where. A plan is untrusted text: without a person or a rule, confined."""

import re

from planexec.config import claude_files
from planexec.policy.commands import is_a_check, is_covered, is_forbidden
from planexec.store.state.run_state import RunState
from planexec.store.state.setup import Setup
from planexec.workflow.shared.plan_store import PlanStore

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
    settings = setup.settings
    if not setup.has_sandbox or settings.network or settings.permissions == "bypass":
        return []
    allow = _allow_rules(setup)
    mentioned = dict.fromkeys(match[0].strip() for match in _INSTALLS.finditer(plans.plan.body))
    return [command for command in mentioned if not is_covered(command, allow)]


def _allow_rules(setup: Setup) -> list[str]:
    return [*setup.settings.allow, *setup.granted_rules, *claude_files.all_rules(setup.origin, "allow")]


def _forbidding_rules(setup: Setup) -> list[str]:
    return claude_files.all_rules(setup.origin, "ask", "deny")
