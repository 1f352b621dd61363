"""Markdown on its way in, as the page's plan, and on its way out, as a pull request's body."""

import pytest
from markdown_it import MarkdownIt

from planexec import events
from planexec.config.schema import Settings
from planexec.results import Check
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.ui.page import render_plan
from planexec.ui.pull_request import pull_request_body


def journal_of(folder, task):
    run = RunFolder(folder)
    run.append(events.Started(run=run.id, kind="run", task=task, workdir=str(folder), settings=Settings()))
    return Journal(run)


def test_the_plan_is_rendered():
    html = render_plan("# Title\n\n- [x] Edit `a.py`\n\n[docs](https://example.com)\n")
    assert "<h1>Title</h1>" in html
    assert "<li>☑ Edit <code>a.py</code></li>" in html
    assert '<a href="https://example.com">docs</a>' in html


@pytest.mark.parametrize(
    ("source", "tag"),
    [
        ("<script>alert(1)</script>", "<script"),
        ("---\nname: <script>\n---\n", "<script"),
        ("![](https://example.com/pixel.png)", "<img"),
        ("[x](javascript:alert(1))", "<a"),
        ("[x](data:image/png;base64,AAAA)", "<a"),
        ("<file:///etc/hosts>", "<a"),
    ],
)
def test_a_plan_can_neither_run_nor_fetch(source, tag):
    assert tag not in render_plan(source)


@pytest.mark.parametrize("task", ["<img src=x>", "![x](https://example.com)", "`` ` <img src=x> `", "\\`a`<img>`"])
def test_markup_in_a_task_stays_text(tmp_path, task):
    body = pull_request_body([journal_of(tmp_path, task)])
    assert "<img" not in MarkdownIt().render(body)


def test_a_command_cannot_close_its_code_span(tmp_path):
    journal = journal_of(tmp_path, "Fix")
    journal.add(events.Checked(Check("echo `date` <b>", 0, "", 0.0), ()))
    assert "<code>echo `date` &lt;b&gt;</code>: passed" in MarkdownIt().render(pull_request_body([journal]))


def test_the_body_lists_the_follow_ups(tmp_path):
    journals = [journal_of(tmp_path / "first", "Fix"), journal_of(tmp_path / "second", "Also mend b")]
    assert "### Follow-ups\n\n- Also mend b" in pull_request_body(journals)
