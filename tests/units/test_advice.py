from planexec.errors import Invalid


def test_advice_names_the_run_in_commands_only():
    stop = Invalid("No.", "Read RUNBOOK.md and the RUN file, then `planexec resume RUN --yes` or `planexec undo RUN`.")
    expected = "Read RUNBOOK.md and the RUN file, then `planexec resume a1 --yes` or `planexec undo a1`."
    assert stop.advice_for("a1") == expected
