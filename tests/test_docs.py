"""The manual is checked with the code. `uv run python tests/test_docs.py` rewrites its generated parts."""

import json
import re
import shlex
import typing

import msgspec
import pytest
import typer.main
from world import ROOT

from planexec import events
from planexec.cli import app
from planexec.config.layers import BUILT_IN_PRESETS
from planexec.config.load import OVERRIDABLE, load
from planexec.config.schema import File, ModelFacts, Policy, Preset
from planexec.errors import Status

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(headers, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (headers, ["---"] * len(headers), *rows))


def commands(group=None, prefix="planexec"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def command_reference(name, command):
    visible = [p for p in command.params if not getattr(p, "hidden", False)]
    arguments = [p.metavar or p.name.upper() for p in visible if not p.opts[0].startswith("-")]
    options = [p for p in visible if p.opts[0].startswith("-") and not p.name.startswith("flag_")]
    settings = [p.opts[0] for p in visible if p.name.startswith("flag_")]
    rows = [[f"`{' '.join(filter(None, [', '.join(p.opts + p.secondary_opts), p.metavar]))}`", p.help] for p in options]
    if missing := [f"`--{key}`" for key in OVERRIDABLE if f"--{key}" not in settings]:
        listed = f"All but {', '.join(missing)}" if len(missing) < 5 else ", ".join(f"`{flag}`" for flag in settings)
    rows += [["Settings", listed if missing else "All"]] if settings else []
    return f"### `{' '.join([name, *arguments])}`\n\n{command.help}\n\n{table(['Option', 'Meaning'], rows)}\n"


def generate(part):
    if part == "commands":
        return "".join(command_reference(*item) for item in commands())
    if part == "presets":
        rows = (
            [f"`{n}`", ", ".join(f"`{k} = {json.dumps(v)}`" for k, v in t.items())] for n, t in BUILT_IN_PRESETS.items()
        )
        return table(["Preset", "Sets"], rows)
    if part == "events":
        kinds = events.Event.__subclasses__()
        fields = ([f"`{f}`" for f in kind.__struct_fields__ if f not in ("run", "at")] for kind in kinds)
        return table(
            ["`event`", "Fields"],
            ([f"`{k.__name__.lower()}`", ", ".join(f)] for k, f in zip(kinds, fields, strict=True)),
        )
    rows = (
        [
            f"`{f.encode_name}`",
            "none" if f.default in (None, ()) else f"`{json.dumps(f.default)}`",
            typing.get_args(f.type)[1].description,
        ]
        for f in msgspec.structs.fields(Preset)
    )
    return table(["Key", "Default", "Meaning"], rows)


def regenerated(page):
    return GENERATED.sub(lambda found: found[1] + generate(found[2]) + found[3], page.read_text())


def blocks(language):
    return [
        block for page in PAGES for block in re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.S | re.M)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_references_are_current_and_links_lead_somewhere(page):
    assert page.read_text() == regenerated(page), "run: uv run python tests/test_docs.py"
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / path).read_text()
        assert not anchor or re.search(rf"^#+ {anchor.replace('-', '.')}$", target, re.I | re.M), (path, anchor)


def test_every_key_and_status_is_described():
    text = "".join(page.read_text() for page in PAGES)
    assert [
        k for kind in (File, Policy, ModelFacts) for k in kind.__struct_encode_fields__ if f"`{k}`" not in text
    ] == []
    assert [status for status in Status if f"| {status.exit_code} | `{status}` |" not in text] == []


@pytest.mark.parametrize("example", blocks("toml"), ids=range(len(blocks("toml"))))
def test_configuration_examples_load(world, example):
    world.write({"pyproject.toml": example})
    assert {layer.origin for layer in load(world.repo).sources.values()} == {"project"}


def test_command_examples_parse():
    known = dict(commands())
    lines = [line for block in blocks("sh") for line in block.splitlines() if line.startswith("planexec ")]
    assert lines
    for words in (shlex.split(line, comments=True) for line in lines):
        length = 2 if " ".join(words[:2]) in known else 3
        known[" ".join(words[:length])].make_context("planexec", words[length:])


def test_the_python_example_runs(world):
    world.script()
    [example] = blocks("python")
    exec(example, names := {})
    assert names["result"].changed == ["app.txt"]


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(regenerated(path))
