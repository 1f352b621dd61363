"""Holds the diff against the plan: what was left out, what was added, and whether the tests were bent."""

from collections.abc import Collection

from planexec.plans.vocabulary import ASKS_FOR_TESTS
from planexec.policy import suite
from planexec.results import Coverage
from planexec.store.snapshots import ABSENT, Change
from planexec.workflow.run import Run


def compare(run: Run, work: Collection[Change]) -> Coverage:
    targets = run.targets
    changed = [change.path for change in work]
    # A file that is ignored, or in another repository, is beyond the snapshot: it cannot be seen to change.
    unseen = run.workspace.unheld_among([target.path for target in targets if target.required])
    untouched = (t.path for t in targets if t.required and t.path not in unseen and not any(map(t.covers, changed)))
    unplanned = [change for change in work if not any(target.covers(change.path) for target in targets)]

    # Our plans label every file. Other people's may say only "add tests", or name a test in passing.
    is_labelled = run.plan.is_labelled and any(target.required for target in targets)
    may_edit_tests = not is_labelled and bool(ASKS_FOR_TESTS.search(run.plan.body))
    called_for = [target for target in targets if target.required or not is_labelled]

    def is_tampering(change: Change) -> bool:
        if any(target.covers(change.path) and (target.required or "." in target.path) for target in called_for):
            return False
        if suite.configures_runner(change.path, run.record.commands):
            read = run.workspace.snapshots.read
            return suite.runner_part(change.path, read(change.old)) != suite.runner_part(change.path, read(change.new))
        is_extended = may_edit_tests and change.new.mode != ABSENT
        return suite.is_test(change.path) and change.old.mode != ABSENT and not is_extended

    return Coverage(
        changed=tuple(changed),
        untouched=tuple(dict.fromkeys(untouched)),
        unplanned=tuple(change.path for change in unplanned),
        tampered=tuple(change.path for change in work if is_tampering(change)),
    )
