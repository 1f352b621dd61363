"""The manual is checked with the code. `uv run python tests/test_docs.py` rewrites its generated parts."""

import itertools
import json
import re
import shlex
import shutil
import typing

import msgspec
import picture
import pytest
import typer.main
from world import ROOT

from planexec.cli import app
from planexec.config.layers import BUILT_IN_PRESETS
from planexec.config.load import load
from planexec.config.schema import File, ModelFacts, Policy, Preset
from planexec.errors import Status

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = re.compile(r"(?P<start><!-- generated: (?P<part>\w+) -->\n).*?(?P<end><!-- end -->)", re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!http)(?P<path>[^)#]*)#?(?P<anchor>[^)]*)\)")  # [text](page.md#heading)


def table(headers, rows):
    rule = ["---"] * len(headers)
    lines = [f"| {' | '.join(row)} |\n" for row in (headers, rule, *rows)]
    return "".join(lines)


def code_list(names):
    return ", ".join(f"`{name}`" for name in names)


def commands_in(group, prefix):
    """Return every command under its full name, such as `planexec hooks install`."""
    found = {}
    for name, command in group.commands.items():
        full_name = f"{prefix} {name}"
        if hasattr(command, "commands"):
            found.update(commands_in(command, full_name))
        else:
            found[full_name] = command
    return found


def all_commands():
    return commands_in(typer.main.get_command(app), "planexec")


def own_options(command):
    """Return a command's options, bar `--json` and the settings."""
    options = [parameter for parameter in command.params if parameter.opts[0].startswith("-")]
    shown = [option for option in options if not (option.hidden or option.name.startswith("flag_"))]
    return [option.opts[0] for option in shown if option.opts[0] != "--json"]


def commands_reference():
    rows = []
    for name, command in all_commands().items():
        arguments = [parameter for parameter in command.params if not parameter.opts[0].startswith("-")]
        usage = [name.removeprefix("planexec "), *(argument.metavar or argument.name.upper() for argument in arguments)]
        rows.append([f"`{' '.join(usage)}`", command.help, code_list(own_options(command))])
    return table(["Command", "Does", "Options"], rows)


def presets_reference():
    rows = []
    for name, preset in BUILT_IN_PRESETS.items():
        assignments = [f"{key} = {json.dumps(value)}" for key, value in preset.items()]
        rows.append([f"`{name}`", code_list(assignments)])
    return table(["Preset", "Sets"], rows)


def keys_reference():
    rows = []
    for field in msgspec.structs.fields(Preset):
        default = "unset"
        if field.default not in (None, ()):
            default = f"`{json.dumps(field.default)}`"
        meta = typing.get_args(field.type)[-1]
        rows.append([f"`{field.encode_name}`", default, meta.description])
    return table(["Key", "Default", "Meaning"], rows)


REFERENCES = {
    "commands": commands_reference,
    "presets": presets_reference,
    "keys": keys_reference,
}


def regenerated(page):
    """Return the page's text, with each generated part brought up to date."""

    def regenerate(found):
        reference = REFERENCES[found["part"]]
        return found["start"] + reference() + found["end"]

    return GENERATED.sub(regenerate, page.read_text())


def whole_manual():
    return "".join(page.read_text() for page in PAGES)


def code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", whole_manual(), re.DOTALL | re.MULTILINE)


def has_heading(text, anchor):
    words = anchor.replace("-", ".")  # a dash in an anchor may stand for a space
    return bool(re.search(rf"^#+ {words}\??$", text, re.IGNORECASE | re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_references_are_current(page):
    assert page.read_text() == regenerated(page), "run: uv run python tests/test_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in LOCAL_LINK.finditer(page.read_text()):
        target = page.parent / link["path"] if link["path"] else page
        assert target.is_file(), link[0]
        if link["anchor"]:
            assert has_heading(target.read_text(), link["anchor"]), link[0]


@pytest.mark.parametrize("schema", [File, Policy, ModelFacts])
def test_every_key_is_described(schema):
    manual = whole_manual()
    undescribed = [key for key in schema.__struct_encode_fields__ if f"`{key}`" not in manual]
    assert undescribed == []


def test_every_status_is_listed_with_its_exit_code():
    manual = whole_manual()
    unlisted = [status for status in Status if f"| {status.exit_code} | `{status}` |" not in manual]
    assert unlisted == []


@pytest.mark.parametrize("example", code_blocks("toml"), ids=itertools.count())
def test_configuration_examples_load(world, example):
    world.write({"pyproject.toml": example})
    sources = load(world.repo).sources
    assert {layer.origin for layer in sources.values()} == {"project"}


def test_command_examples_parse():
    known = all_commands()
    shell_lines = "".join(code_blocks("sh")).splitlines()
    examples = [line for line in shell_lines if line.startswith("planexec ")]
    assert examples
    for example in examples:
        words = shlex.split(example, comments=True)
        name = " ".join(words[:2])
        if name not in known:
            name = " ".join(words[:3])
        arguments = words[len(name.split()) :]
        known[name].make_context("planexec", arguments)


def test_the_python_example_runs(world):
    world.script()
    [example] = code_blocks("python")
    names = {}
    exec(example, names)
    assert names["result"].changed == ["app.txt"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_the_picture_shows_what_the_demo_prints():
    published = picture.words_in(picture.PICTURE.read_text())
    assert "verified" in published
    assert published == picture.words_in(picture.draw()), "run: uv run python tests/test_docs.py"


if __name__ == "__main__":
    picture.PICTURE.write_text(picture.draw())
    for path in PAGES:
        path.write_text(regenerated(path))
