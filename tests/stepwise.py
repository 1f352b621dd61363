"""A plan of three steps, each with a file and a check of its own, and executors for it."""

from world import step, worker

WORDS = {1: "one", 2: "two", 3: "three"}
RIGHT = {number: (f"{word}.txt", f"{word}\n") for number, word in WORDS.items()}
BAD_AT_TWO = RIGHT | {2: ("two.txt", "wrong\n")}
OPTIONS = {"allow": ["Bash(grep *)"], "verify": ["test -e one.txt || test -e two.txt"]}
ONE, TWO, THREE = (step(number, *RIGHT[number]) for number in RIGHT)
WRONG_TWO = step(2, *BAD_AT_TWO[2])


def check_of(number):
    return f"grep -q {WORDS[number]} {WORDS[number]}.txt"


def headed_plan(checks=None):
    """The plan under headings. `checks` replaces some steps' checks, and None leaves one out."""
    text = "# Count\n\n## Steps\n"
    for number, word in WORDS.items():
        check = (checks or {}).get(number, check_of(number))
        text += f"### {number}. Write {word}\n- Create: `{word}.txt`\n"
        text += f"- Check: `{check}`\n\n" if check else "\n"
    return text


PLAN = headed_plan()
UNCHECKED_PLAN = "# Count\n\n" + "".join(f"{number}. Say {word}\n" for number, word in WORDS.items())
BOXED_PLAN = "# Count\n\n" + "".join(
    f"- [ ] Create `{word}.txt`\n  - Check: `{check_of(number)}`\n" for number, word in WORDS.items()
)


def good():
    return worker(RIGHT)


def bad_at_two():
    return worker(BAD_AT_TWO)


def tries(result):
    return [(attempt.step, attempt.model.split("-")[1]) for attempt in result.attempts]
