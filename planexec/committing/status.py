"""How far the checks vouch for the work of a run and its follow-ups, taken together."""

from collections.abc import Sequence

from planexec.errors import Status
from planexec.evidence import names
from planexec.evidence.findings import Reason
from planexec.store.state.run_state import RunState
from planexec.store.workspace import merge
from planexec.store.workspace.blobs import Blobs

EDITED = "edited"
"""The status of a commit that is not what passed."""
_ONLY_LACKS_NEW_EVIDENCE = {Reason.NOTHING_FAILS, Reason.NEW_TESTS_PASS, Reason.ONLY_SEARCHES}


def status_of(states: Sequence[RunState]) -> Status:
    """Return the last run's status, or `verified` if one run was and the later ones passed with its tests intact."""
    for position in reversed(range(len(states))):
        state = states[position]
        result = state.result
        if result.status is Status.VERIFIED and _keep_the_tests_of(state, states[position + 1 :]):
            return Status.VERIFIED
        old_tests_hold = result.changed_tests is None
        has_other_doubts = any(doubt.reason not in _ONLY_LACKS_NEW_EVIDENCE for doubt in result.doubts)
        if result.status is not Status.PASSED or has_other_doubts or not old_tests_hold:
            break
    return states[-1].result.status


def _keep_the_tests_of(verified: RunState, later: Sequence[RunState]) -> bool:
    """Say whether the later runs have left the lines of a run's tests as they were."""
    blobs = Blobs.of_run(verified.setup.origin, verified.folder)
    histories = merge.by_file(verified.ledger.work_between(0, with_unclaimed=True))
    for state in later:
        final = {change.path: change.new for change in state.ledger.work_between(0, with_unclaimed=True)}
        for path in filter(names.is_test, histories.keys() & final.keys()):
            blobs.copy_version(Blobs.of_run(state.setup.origin, state.folder), final[path])
            if not merge.is_intact(blobs, histories[path], final[path]):
                return False
    return True
