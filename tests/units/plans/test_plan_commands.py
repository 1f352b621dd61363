import pytest

from planexec.plans.document import parse
from planexec.plans.frontmatter import Provenance, write_header

OURS = write_header(Provenance(planexec=1, labelled=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Verification\n```sh\ncd web\nnpm test  # all\n```", ["cd web && npm test"]),
        (
            "## Verification\n```bash\nyarn workspace server test\ngo test ./cmd/deploy\n```",
            ["yarn workspace server test", "go test ./cmd/deploy"],
        ),
        ("## Testing\n```console\n$ make test\n12 passed\n```", ["make test"]),
        (
            "## Testing\n```sh\ncd api && make\nmake test\ncd web && make\n```",
            ["cd api && make", "cd api && make test", "cd web && make"],
        ),
        ("Make it faster.\n\nCheck: `make test`", ["make test"]),
        (OURS + "## Verification\n```\npytest\n```", ["pytest"]),
        (OURS + "## Verification\n- `pytest`\n- `total(1, 2)` is 3", ["pytest"]),
        (
            OURS + "## Verification\n```sh\n# should no longer fail\nexport A=1\n./start -t\n```",
            ["export A=1 && ./start -t"],
        ),
        (OURS + "## Verification\n```sh\nfor a in b; do\n  c\ndone\n```", ["set -e\nfor a in b; do\n  c\ndone"]),
        (OURS + "## Steps\n### 1. Validation\n```sh\nrm -r data\n```", []),
        ("## Verification\n```\n12 passed\n```", []),
        ("## Verification\n- Run `pytest`", []),
        ("## Steps\n1. Run:\n   ```sh\n   pytest\n   ```", []),
        ("## Out of scope\nCheck: `pytest`", []),
        (OURS + "1. Run `npm test`\n## Verification\n```sh\npytest\n```", ["pytest"]),
    ],
)
def test_only_labelled_commands_are_the_plans_checks(text, expected):
    assert parse(text).commands == expected
