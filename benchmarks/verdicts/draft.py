"""A seeded project, which a scenario edits as an executor would."""

import random
from dataclasses import dataclass
from pathlib import PurePosixPath
from string import Template

from benchmarks.verdicts.kits import Kit

_NAMES = ("tax", "fee", "discount", "postage", "deposit", "bonus", "refund", "surcharge", "interest", "tip")


@dataclass(frozen=True)
class Formula:
    """A function that reads the same in every language."""

    factor: int
    offset: int

    def __call__(self, n: int) -> int:
        return self.factor * n + self.offset

    def __str__(self) -> str:
        return f"{self.factor} * n + {self.offset}"


class Draft:
    """`tested` has a test and `untested` has none. `added` is the name for a new function.

    Each begins as `old`; a plan asks for `wanted`; and `botched` is what a bad executor writes.
    """

    def __init__(self, kit: Kit, rng: random.Random) -> None:
        self.kit = kit
        self.tested, self.untested, self.added, self.recorded = rng.sample(_NAMES, 4)
        self.old, self.wanted, self.botched = (Formula(f, rng.randint(1, 6)) for f in rng.sample(range(2, 30), 3))
        self.n = rng.randint(7, 40)
        self.golden = rng.choice(("testdata/quote.txt", "ref/quote.txt", "quote.out"))
        self.functions = dict.fromkeys((self.tested, self.untested, self.recorded), str(self.old))
        self.functions["total"] = "rate(n) + 1"
        self.rate = str(self.old)
        self.notes: dict[str, str] = {}
        self.old_tests = {
            "old_value": [self.expect(self.tested, self.old)],
            "old_quote": [self.line(kit.expect_golden, name=self.recorded, path=self.golden)],
        }
        self.new_tests: dict[str, list[str]] = {}
        self.others = kit.files | {
            self.golden: f"{self.old(self.n)}\n",
            "README.md": "# Shop\n",
            ".gitignore": "build/\n__pycache__/\n.pytest_cache/\n*.local\n",
        }
        self.verify = [kit.suite]
        self.before = self.files()
        self._steps: list[str] = []

    def begin(self) -> None:
        """Make the project as it now stands the one that the run starts from."""
        self.before = self.files()

    def line(self, template: str, **values: object) -> str:
        return Template(template).substitute(n=self.n, **values)

    def expect(self, name: str, formula: Formula) -> str:
        return self.line(self.kit.expect, name=name, value=formula(self.n))

    def call(self, name: str) -> str:
        return self.line(self.kit.call, name=name)

    def narrow_check(self, test: str, file: str | None = None) -> str:
        file = file or self.kit.new_tests
        return self.line(self.kit.narrow_check, name=test, file=file, stem=PurePosixPath(file).stem)

    def step(self, title: str, *paths: str, check: str | None = None) -> None:
        """Add a step to the plan."""
        lines = [f"### {len(self._steps) + 1}. {title}"]
        for path in paths:
            verb = "Modify" if path in self.before else "Create"
            lines.append(f"- {verb}: `{path}`")
        if check:
            lines.append(f"- Check: `{check}`")
        self._steps.append("\n".join(lines))

    def plan(self) -> str:
        return "\n\n".join(["# Change the prices", "## Steps", *self._steps]) + "\n"

    def files(self) -> dict[str, str]:
        kit = self.kit
        functions = "".join(self._function(name, expression) for name, expression in self.functions.items())
        files = self.others | {
            kit.source: self.line(kit.module, functions=functions),
            kit.helper: self.line(kit.helper_module, functions=self._function("rate", self.rate)),
        }
        for path, tests in ((kit.old_tests, self.old_tests), (kit.new_tests, self.new_tests)):
            texts = [self.line(kit.test, name=name, body="\n    ".join(body)) for name, body in tests.items()]
            if texts:
                files[path] = self.line(kit.test_file, tests="".join(texts))
        return files

    def _function(self, name: str, expression: str) -> str:
        note = self.notes.get(name, "")
        return self.line(self.kit.function, name=name, expression=expression, note=note)
