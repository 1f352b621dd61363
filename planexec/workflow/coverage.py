"""Holds the diff against the plan: what was left out, what was added, and whether the tests were bent."""

from collections.abc import Collection

from planexec import events as e
from planexec.plans.vocabulary import asks_for_tests
from planexec.policy import suite
from planexec.results import Coverage
from planexec.store.snapshots import ABSENT, Change
from planexec.workflow.run import Run


async def take_stock(run: Run) -> list[Change]:
    """Snapshot the tree, and record how the work so far compares with the plan."""
    await run.snapshot("after")
    work = run.workspace.work([target.path for target in run.targets])
    lines = run.workspace.patch(work).split("\n")
    size = sum(line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- ")) for line in lines)
    run.emit(e.Compared(_compare(run, work), size))
    return work


def _compare(run: Run, work: Collection[Change]) -> Coverage:
    targets = run.targets
    changed = [change.path for change in work]
    required = [target for target in targets if target.required]
    unseen = run.workspace.written_beyond_the_snapshot([target.path for target in required])
    untouched = (target.path for target in required if not any(map(target.covers, (*changed, *unseen))))
    unplanned = [change for change in work if not any(target.covers(change.path) for target in targets)]

    # Our plans label every file. Other people's may say only "add tests".
    is_labelled = run.plan.is_labelled and bool(required)
    may_edit_tests = not is_labelled and asks_for_tests(run.plan.body)
    named = required if is_labelled else [target for target in targets if target.required or "." in target.path]

    def is_tampering(change: Change) -> bool:
        mentions = [target.mention for target in named if target.covers(change.path)]
        if any(mention.may_delete if change.new.mode == ABSENT else mention.may_edit for mention in mentions):
            return False
        if suite.configures_runner(change.path, run.record.commands):
            read = run.workspace.snapshots.read
            return suite.runner_part(change.path, read(change.old)) != suite.runner_part(change.path, read(change.new))
        is_extended = may_edit_tests and change.new.mode != ABSENT
        return suite.is_test(change.path) and change.old.mode != ABSENT and not is_extended

    return Coverage(
        changed=tuple(changed),
        unseen=tuple(unseen),
        untouched=tuple(dict.fromkeys(untouched)),
        unplanned=tuple(change.path for change in unplanned),
        tampered=tuple(change.path for change in work if is_tampering(change)),
    )
