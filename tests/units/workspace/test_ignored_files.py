"""What the user is told when their ignored files can be neither guarded nor copied."""

import anyio
from stored_run import StoredRun

from planexec.sandbox import ignored
from planexec.store.journal import Journal
from planexec.workflow.shared.ignored_files import IgnoredFiles
from planexec.workflow.shared.threads import in_thread


def test_a_folder_for_which_no_mount_is_left_is_named_on_the_receipt(world, monkeypatch):
    monkeypatch.setattr(ignored, "MOST_MOUNTS", 0)
    world.write({"clone/file": ""})
    world.git("init", "-q", "clone")
    run = StoredRun(world.repo)
    run.workspace.tracker.catch_up()
    journal = Journal(run.folder)

    assert anyio.run(in_thread, IgnoredFiles(journal, run.workspace).read_only) == []
    [finding] = journal.receipt.result.findings
    assert finding.message.endswith("a command could change clone")
