import pytest

from planexec.plans.document import parse


def names(text):
    return [step.name for step in parse(text).steps]


def digest(text):
    return parse(text).steps[0].digest


@pytest.mark.parametrize(
    "text",
    [
        "## Steps\n### 1. Add the price",
        "## Task 12: ADD  the price ✅",
        "## [x] Phase B — Add the price (done)",
        "## 第三步：Add the price",
        "**Step 2: Add the price**",
        "7. Add the price",
        "##\xa0Task\xa01:\xa0Add the price",
        "\x1b[1m## Task 1: Add the price\x1b[0m",
        "- [x] T017 **Add the price**",
        "- [ ] 2.1 Add the price",
        "---\ntodos:\n- content: Add the price\n---\n",
    ],
)
def test_a_name_is_the_titles_own_words(text):
    assert names(text) == ["add the price"]


def test_a_number_among_the_words_stays_in_the_name():
    assert names("- [ ] Add 3 tests\n- [ ] 404 page\n") == ["add 3 tests", "404 page"]


def test_a_name_is_the_same_however_its_accents_are_saved():
    assert names("1. Cafe\u0301") == names("1. Caf\xe9")


def test_repeated_titles_get_different_names():
    assert names("1. Test\n2. Test #2\n3. Test\n") == ["test", "test #2", "test #3"]


STEP = "### Task 1: Round\n1. [ ] 1.1 Edit `a.py`\n\nCheck: `pytest`\n```\n- [ ] sample\n```\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1. [ ] 1.1", "2. [x] 4.1"),
        ("Task 1: Round", "Task 4:  Round ✅"),
        ("\n\nCheck: ", "  \n\n\nCheck:  "),
        ("\n", "\r\n"),
    ],
)
def test_a_digest_ignores_ticks_numbers_and_spacing(old, new):
    assert digest(STEP.replace(old, new)) == digest(STEP)


@pytest.mark.parametrize(
    ("old", "new"),
    [("Round", "Floor"), ("a.py", "A.py"), ("pytest", "pytest -x"), ("[ ] sample", "[x] sample")],
)
def test_a_digest_follows_any_edit(old, new):
    assert digest(STEP.replace(old, new)) != digest(STEP)
