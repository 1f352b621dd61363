"""What is offered after each kind of ending."""

import pytest

from planexec.errors import Status
from planexec.results import AttemptSummary, Result
from planexec.ui.next_steps import next_actions


def offered(status=Status.VERIFIED, **fields):
    fields = {"changed": ["app.txt"], "attempts": [AttemptSummary("haiku")], **fields}
    return ", ".join(next_actions(Result(run="a-run", status=status, **fields)))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, "diff, follow up, commit, undo", id="verified"),
        pytest.param({"status": Status.UNVERIFIED}, "diff, follow up, commit, undo", id="unverified"),
        pytest.param({"status": Status.FAILED}, "diff, undo", id="failed"),
        pytest.param({"status": Status.FAILED, "changed": []}, "", id="failed without changes"),
        pytest.param({"status": Status.PLANNED, "changed": [], "attempts": []}, "", id="planned"),
        pytest.param({"status": Status.NOTHING_TO_DO, "changed": []}, "follow up", id="nothing to do"),
        pytest.param({"changed": [], "parent": "first"}, "follow up, commit", id="follow-up without changes"),
        pytest.param({"branch": "b"}, "diff, follow up, apply", id="worktree"),
        pytest.param({"branch": "b", "parent": "first"}, "diff, follow up, apply, undo", id="follow-up in a worktree"),
        pytest.param({"branch": "b", "applied": True}, "diff, follow up, commit, undo", id="applied"),
        pytest.param({"undone": True}, "", id="undone"),
    ],
)
def test_only_what_makes_sense_is_offered(fields, expected):
    assert offered(**fields) == expected
