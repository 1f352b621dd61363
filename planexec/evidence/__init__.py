"""Whether a run's checks show that its change works. Start at `weighing.weigh`.

The changes fall on two sides: the code, and whatever judges it. A check has to fail on the old code with the new
tests, and the old tests have to pass on the new code. Both are tried in a whole copy of the working tree.
"""
