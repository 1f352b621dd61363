"""From the planner to the executor: a switch inside the session, or a handoff to a fresh one."""
