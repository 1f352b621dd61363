import pytest

from planexec.plans.document import parse


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- Modify: `a/b.py:12-30`, `c.py::f`", [("a/b.py", "modify"), ("c.py", "modify")]),
        ("**Create:**\n- `src/{a,b}.ts`", [("src/a.ts", "create"), ("src/b.ts", "create")]),
        ("`app/[id]/page.tsx` (new)", [("app/[id]/page.tsx", "create")]),
        ("Delete: [it](docs/caf%C3%A9%20menu.md)", [("docs/café menu.md", "delete")]),
        ("設定をsrc/config.rsに移す", [("src/config.rs", None)]),
        (
            "## Steps\n### 2. Tests\nEdit: `a.py`\n### 3. Release notes\nEdit: `b.md`",
            [("a.py", "modify"), ("b.md", "modify")],
        ),
        ("- [ ] 修改：`a.py`", [("a.py", "modify")]),
        ("Update `a.py`", [("a.py", None)]),
        ("Do not modify: `a.py`", [("a.py", None)]),
        ("Modify: `a.py`, as in `b.py`", [("a.py", "modify"), ("b.py", None)]),
        ("## Out of scope\n- Modify: `a.py`", [("a.py", None)]),
        ("`src/*.py`, `python x.py`, https://x.io/a.js, `/etc/passwd`\n```\nin/fence.py\n```", []),
        ("Add `Kind.A to Other.B`, add `Color.RED` and add `import a from b.js`", []),
        ("Update `res.statusCode` in the `.tsx` files", []),
        ("Modify: `.env`, `.npmrc`, `plot.R`", [(".env", "modify"), (".npmrc", "modify"), ("plot.R", "modify")]),
        ("Create: `docs/How to start.md`", [("docs/How to start.md", "create")]),
        (
            "<task>\n<name>a</name>\n<files>a.py, src/{b,c}.py\n  d.md (new)</files>\n</task>",
            [("a.py", "modify"), ("src/b.py", "modify"), ("src/c.py", "modify"), ("d.md", "modify")],
        ),
    ],
)
def test_files_are_found_with_what_is_to_be_done_to_them(text, expected):
    assert [(mention.path, mention.intent) for mention in parse(text).mentions] == expected


@pytest.mark.parametrize(
    ("text", "is_aside"),
    [
        ("## Steps\n1. Mend `a.py`", False),
        ("## Context\nSee `a.py`", True),
        ("## Context\n- Modify: `a.py`", False),
        ("## Out of scope\n- Modify: `a.py`", True),
        ("<task>\n<name>a</name>\n<read_first>`a.py`</read_first>\n</task>", True),
    ],
)
def test_a_file_is_an_aside_where_no_work_is_described(text, is_aside):
    [mention] = parse(text).mentions
    assert mention.is_aside == is_aside


def test_a_link_into_the_authors_machine_names_the_file_in_its_text():
    [mention] = parse("1. Round in [src/a.py](file:///C:/shop/src/a.py)\n").mentions
    assert mention.path == "src/a.py"
