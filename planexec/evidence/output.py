"""What the common runners print when they have no test to run."""

import re

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_NONE_RAN = re.compile(
    r"""
      ^[= ]* no[ ]tests[ ]ran[ ]in[ ]                                           # pytest
    | ^[= ]* (?:\d+[ ](?:skipped|deselected|warnings?),?[ ])+ in[ ]\d           # pytest: 2 skipped in 0.01s
    | ^Ran[ ]0[ ]tests[ ]in[ ]                                                  # unittest
    | ^[#ℹ][ ]pass[ ]0$                                                         # node --test
    | ^No[ ]tests?[ ](?:files[ ])?found                                         # jest, vitest
    | ^[ ]*Tests:?[ ]+ (?:\d+[ ](?:skipped|todo|total)|no[ ]tests)              # jest, vitest
    | ^[ ]*0[ ]passing | ^Error:[ ]No[ ]test[ ]files[ ]found                    # mocha
    | \[no[ ]test[ ]files\]$ | \[no[ ]tests[ ]to[ ]run\]$                       # go test
    | ^test[ ]result:[ ]ok\.[ ]0[ ]passed                                       # cargo test
    """,
    re.VERBOSE | re.MULTILINE,
)
_SOME_RAN = re.compile(
    r"""
      \b[1-9]\d*[ ](?:passed|failed|passing|failing|xfailed|xpassed)\b          # most runners
    | \b[1-9]\d*[ ]errors?[ ]in[ ]\d                                            # pytest
    | ^Ran[ ][1-9]\d*[ ]tests?[ ]in[ ]                                          # unittest
    | ^[#ℹ][ ](?:pass|fail)[ ][1-9]                                             # node --test
    | ^ok[ ]*\t(?!.*\[no[ ]tests[ ]to[ ]run\]) | ^FAIL\t | ^---[ ](?:PASS|FAIL)  # go test
    """,
    re.VERBOSE | re.MULTILINE,
)
_SOME_FAILED = re.compile(
    r"""
      \b[1-9]\d*[ ](?:tests?[ ])?(?:failed|failing)\b                           # most runners
    | ^FAILED[ ]\((?:failures|errors)=                                          # unittest
    | ^[#ℹ][ ]fail[ ][1-9]                                                      # node --test
    | ^[ ]*---[ ]FAIL                                                           # go test
    """,
    re.VERBOSE | re.MULTILINE,
)
_UNITTEST_ALL_SKIPPED = re.compile(r"^Ran (\d+) tests? in .*\n+OK \(skipped=\1\)$", re.MULTILINE)
# These ask for a build, a list or a benchmark, and for no test.
_WANTS_NO_TESTS = re.compile(r"""--collect-only|--no-run|\s-bench\b|-run[ =]['"]?\^\$""")
_NO_SUCH_TEST = re.compile(
    r"""
      ^ERROR:[ ](?:file[ ]or[ ]directory[ ])?not[ ]found:                       # pytest
    | ^AttributeError:[ ](?:module|type[ ]object)[ ]\S+[ ]has[ ]no[ ]attribute[ ]'[Tt]est  # unittest
    | ^Could[ ]not[ ]find[ ]'                                                   # node --test
    | Missing[ ]script:                                                         # npm
    | ^make:[ ]\*\*\*[ ]No[ ]rule[ ]to[ ]make[ ]target[ ]\S+\.[ ]+Stop          # make
    | ^error:[ ]no[ ]test[ ]target[ ]named                                      # cargo test
    """,
    re.VERBOSE | re.MULTILINE,
)
_SUMMARY = re.compile(r"\b\d+ pass(?:ed|ing)\b|^Ran \d+ tests? in |^[#ℹ] pass \d", re.MULTILINE)
_SKIPPED = re.compile(
    r"""
      \b(\d+)[ ](?:skipped|pending|ignored)\b                                   # pytest, jest, vitest, mocha, cargo
    | \bskipped[= ](\d+)\)?$                                                    # unittest, node --test
    """,
    re.VERBOSE | re.MULTILINE,
)


def counts_its_tests(output: str) -> bool:
    """Return whether the runner sums up its tests, in which case it also says how many it skipped."""
    return bool(_SUMMARY.search(_COLOURS.sub("", output)))


def shows_a_failed_test(output: str) -> bool:
    return bool(_SOME_FAILED.search(_COLOURS.sub("", output)))


def count_skipped(output: str) -> int:
    """Return how many tests the runners say that they skipped."""
    text = _COLOURS.sub("", output)
    return sum(int(found[1] or found[2]) for found in _SKIPPED.finditer(text))


def ran_no_tests(command: str, output: str) -> bool:
    """Return whether a runner says that it ran no test, or skipped them all, and none says that it ran one."""
    if _WANTS_NO_TESTS.search(command):
        return False
    text = _COLOURS.sub("", output).replace("\r\n", "\n")
    text = _UNITTEST_ALL_SKIPPED.sub("Ran 0 tests in 0s", text)
    return bool(_NONE_RAN.search(text)) and not _SOME_RAN.search(text)


def found_no_such_test(command: str, output: str) -> bool:
    """Return whether a runner had nothing to run, or could not find the test or task that it was asked for."""
    return ran_no_tests(command, output) or bool(_NO_SUCH_TEST.search(_COLOURS.sub("", output)))
