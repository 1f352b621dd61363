"""The manual is checked with the code. `uv run python tests/test_docs.py` rewrites its generated parts."""

import itertools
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
from planexec.config.load import load
from planexec.config.schema import SETTINGS, File, ModelFacts, Policy, Preset
from planexec.errors import Status

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = re.compile(r"(?P<start><!-- generated: (?P<part>\w+) -->\n).*?(?P<end><!-- end -->)", re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!http)(?P<path>[^)#]*)#?(?P<anchor>[^)]*)\)")  # [text](page.md#heading)
MOST_EXCLUDED_FLAGS = 4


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


def option_row(option):
    usage = ", ".join(option.opts + option.secondary_opts)
    if option.metavar:
        usage += f" {option.metavar}"
    return [f"`{usage}`", option.help]


def describe_setting_flags(flags):
    """Say which settings a command takes as flags, by listing either those that it takes or the few others."""
    excluded = [f"--{setting.key}" for setting in SETTINGS.values() if f"--{setting.key}" not in flags]
    if not excluded:
        return "All"
    if len(excluded) <= MOST_EXCLUDED_FLAGS:
        return f"All but {code_list(excluded)}"
    return code_list(flags)


def command_section(name, command):
    usage = [name]
    rows = []
    setting_flags = []
    for parameter in command.params:
        if getattr(parameter, "hidden", False):
            continue
        if parameter.name.startswith("flag_"):
            setting_flags.append(parameter.opts[0])
        elif parameter.opts[0].startswith("-"):
            rows.append(option_row(parameter))
        else:
            usage.append(parameter.metavar or parameter.name.upper())
    if setting_flags:
        rows.append(["Settings", describe_setting_flags(setting_flags)])
    return f"### `{' '.join(usage)}`\n\n{command.help}\n\n{table(['Option', 'Meaning'], rows)}\n"


def commands_reference():
    return "".join(command_section(name, command) for name, command in all_commands().items())


def presets_reference():
    rows = []
    for name, preset in BUILT_IN_PRESETS.items():
        assignments = [f"{key} = {json.dumps(value)}" for key, value in preset.items()]
        rows.append([f"`{name}`", code_list(assignments)])
    return table(["Preset", "Sets"], rows)


def events_reference():
    rows = []
    for kind in events.Event.__subclasses__():
        if kind.__module__ != events.__name__:
            continue  # only journals of format 1 have it
        own_fields = [field for field in kind.__struct_fields__ if field not in ("run", "at")]
        rows.append([f"`{kind.__name__.lower()}`", code_list(own_fields)])
    return table(["`event`", "Fields"], rows)


def keys_reference():
    rows = []
    for field in msgspec.structs.fields(Preset):
        default = "none"
        if field.default not in (None, ()):
            default = f"`{json.dumps(field.default)}`"
        meta = typing.get_args(field.type)[-1]
        rows.append([f"`{field.encode_name}`", default, meta.description])
    return table(["Key", "Default", "Meaning"], rows)


REFERENCES = {
    "commands": commands_reference,
    "presets": presets_reference,
    "events": events_reference,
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


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(regenerated(path))
