"""The steps, one at a time: attempt, judge, decide. `loop.py` has the loop, and `decision.py` the policy."""
