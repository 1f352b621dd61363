import pytest

from planexec.plans.document import parse


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- Modify: `a/b.py:12-30`, `c.py::f`", [("a/b.py", "modify"), ("c.py", "modify")]),
        ("**Create:**\n- `src/{a,b}.ts`", [("src/a.ts", "create"), ("src/b.ts", "create")]),
        ("`app/[id]/page.tsx` (new)", [("app/[id]/page.tsx", "create")]),
        ("Delete [it](docs/caf%C3%A9%20menu.md)", [("docs/café menu.md", "delete")]),
        ("設定をsrc/config.rsに移す", [("src/config.rs", None)]),
        (
            "## Steps\n### 2. Tests\nEdit `a.py`\n### 3. Release notes\nEdit `b.md`",
            [("a.py", "modify"), ("b.md", "modify")],
        ),
        ("Do not modify `a.py`", [("a.py", None)]),
        ("## Out of scope\n- Modify: `a.py`", [("a.py", None)]),
        ("`src/*.py`, `python x.py`, https://x.io/a.js, `/etc/passwd`\n```\nin/fence.py\n```", []),
        ("Add `Kind.A to Other.B`, add `Color.RED` and add `import a from b.js`", []),
        ("Update `res.statusCode` in the `.tsx` files", []),
        ("Modify `.env`, `.npmrc`, `plot.R`", [(".env", "modify"), (".npmrc", "modify"), ("plot.R", "modify")]),
        ("Create `docs/How to start.md`", [("docs/How to start.md", "create")]),
        (
            "<task>\n<name>a</name>\n<files>a.py, src/{b,c}.py\n  d.md (new)</files>\n</task>",
            [("a.py", "modify"), ("src/b.py", "modify"), ("src/c.py", "modify"), ("d.md", "modify")],
        ),
    ],
)
def test_files_are_found_with_what_is_to_be_done_to_them(text, expected):
    assert [(mention.path, mention.intent) for mention in parse(text).mentions] == expected


@pytest.mark.parametrize(
    ("line", "is_passive"),
    [
        ("Run `a.py`", True),
        ("Make sure that `a.py` still passes", True),
        ("Look into the failing `a.py`", True),
        ("Write failing tests in `a.py`", False),
        ("Call it from `a.py`. Run the tests.", False),
        ("Describe it in `a.py`; the build passes", False),
        ("Refactor `a.py` so that `npm run build` is quick", False),
    ],
)
def test_a_file_is_only_run_or_read_if_its_own_clause_says_so(line, is_passive):
    [mention] = parse(f"1. {line}\n").mentions
    assert mention.passive == is_passive


def test_a_link_into_the_authors_machine_names_the_file_in_its_text():
    [mention] = parse("1. Round in [src/a.py](file:///C:/shop/src/a.py)\n").mentions
    assert mention.path == "src/a.py"
