"""What several phases use: the budget, the policy, the plan, the sessions and the commands."""
