import pytest

from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header

OURS = write_header(Provenance(planexec=1, labelled=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Verification\n```sh\ncd web\nnpm test  # all\nnpm run dev\n```", ["cd web && npm test"]),
        ("## Testing\n- `go test ./...` passes\n- Never `make check`", ["go test ./..."]),
        ("Run: `pytest a.py`\n\nExpected: FAIL\n\nRun: `pytest b.py`\n\nExpected: PASS", ["pytest b.py"]),
        (
            "## Verification\nWith no errors:\n```\nuv run --extra dev pytest\ncd server && make test\n```",
            ["uv run --extra dev pytest", "cd server && make test"],
        ),
        (
            OURS + "## Verification\n```sh\n# should no longer fail\nexport A=1\n./start -t\n```",
            ["export A=1 && ./start -t"],
        ),
        (OURS + "## Verification\n```sh\nfor a in b; do\n  c\ndone\n```", ["set -e\nfor a in b; do\n  c\ndone"]),
        (OURS + "## Steps\n### 1. Validation\n```sh\nrm -r data\n```", []),
        (
            "## Verification\n```\n./deploy.sh --tag latest\nnpx prisma@latest db\n"
            "npm test && rm -r data\nnpm run lint:fix\nnpx tsc -w\n```",
            [],
        ),
        (
            "Run this and confirm nothing fails:\n```\n.venv/bin/pytest\n```\nExpected: 12 passed, 0 failed",
            [".venv/bin/pytest"],
        ),
        (
            "## Testing\n```\ncd api && uv sync\nuv run pytest\ncd web && npm test\n```",
            ["cd api && uv run pytest", "cd web && npm test"],
        ),
        ("## Forbidden\n- Run `git push`\n- Run `pytest`", []),
        ("1. Then run:\n\n    make test\n", ["make test"]),
        ("1. Do not run:\n\n    make test\n", []),
        ("## Testing\n- `node app.js --config test.json`\n- `jest -c jest.json`", ["jest -c jest.json"]),
        ("1. Run `pytest a.py`\n2. Run `npm test`\n## Verification\n`pytest`", ["npm test", "pytest"]),
        (OURS + "1. Run `npm test`\n## Verification\n```sh\npytest\n```", ["pytest"]),
    ],
)
def test_only_commands_that_check_are_the_plans_checks(text, expected):
    assert parse(text).commands == expected


def test_a_windows_script_or_a_download_is_no_final_check():
    plan = parse("1. Run `./gradlew.bat test`\n2. Run `./build.sh fetch`\n3. Run `./gradlew test`\n")
    assert plan.commands == ["./gradlew test"]
