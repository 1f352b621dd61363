from planexec.claude.stream import StallTimer


def test_silence_is_borne_for_one_timeout():
    assert StallTimer(600, now=0).deadline(expects_pings=True) == 600


def test_pings_put_the_deadline_off_but_not_for_ever():
    patience = StallTimer(600, now=0)
    patience.hear_ping(500)
    assert patience.deadline(expects_pings=True) == 1100
    patience.hear_ping(1790)
    assert patience.deadline(expects_pings=True) == 1800


def test_the_wait_for_a_retry_is_no_stall():
    patience = StallTimer(60, now=0)
    patience.expect_retry(at=250)
    patience.hear_progress(30)
    assert patience.deadline(expects_pings=True) == 310
    assert patience.deadline(expects_pings=False) == 430


def test_progress_starts_both_limits_again():
    patience = StallTimer(600, now=0)
    patience.hear_progress(1790)
    assert patience.deadline(expects_pings=True) == 2390
    assert patience.deadline(expects_pings=False) == 3590
