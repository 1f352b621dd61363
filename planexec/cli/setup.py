"""The commands about configuration."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from planexec.cli import options
from planexec.cli.exits import print_json, print_ok
from planexec.cli.options import EVERY_KEY, Flags, with_flags
from planexec.cli.terminal import can_ask

app = typer.Typer()


@app.command()
def init(as_json: options.Json = False) -> None:
    """Add planexec's configuration to this project."""
    from planexec.config.editing import initialise
    from planexec.config.load import load
    from planexec.policy import trust
    from planexec.ui.console import out, say

    path, added = initialise(Path.cwd())
    if added:
        config = load(path.parent)
        trust.remember(config.project, trust.config_items(config))  # nobody need be asked about what they just wrote

    if as_json:
        print_ok(file=str(path), added=added)
        return
    if not added:
        say(out, f"{path} already configures planexec. `planexec presets` shows it.")
        return
    say(out, f"Added to {path.name}:\n\n{added}")
    say(out, _advice_after_init(path, load(path.parent).settings.verify))


def _advice_after_init(path: Path, checks: Sequence[str]) -> str:
    """Say what stands between a new configuration and the first run. A person is offered a try of the check."""
    from planexec.checks.bash import missing_program

    if not checks:
        return f'No test command was found. Add yours to {path.name}, as in `verify = ["make test"]`.'
    program = missing_program(checks[0], path.parent, first_only=True)
    if program:
        return f"{program} is not on PATH. Before a run, install it or activate its environment, or change `verify`."
    if can_ask() and _fails_when_tried(checks[0], path.parent):
        return f"That failed. If it is not how your tests are run, change `verify` in {path.name}."
    return 'Next: planexec run "<task>"'


def _fails_when_tried(check: str, folder: Path) -> bool:
    import subprocess

    import anyio

    from planexec.checks.bash import shell_command
    from planexec.ui.asking import choose
    from planexec.ui.console import err, say

    say(err, (f"Try `{check}` now?", "bold"))
    if anyio.run(choose, "yes", "no") == "n":
        return False
    return subprocess.run(shell_command(check), cwd=folder, stdin=subprocess.DEVNULL).returncode != 0


@app.command()
@with_flags(*EVERY_KEY)
def presets(flags: Flags, as_json: options.Json = False) -> None:
    """Show the resolved configuration, and where each value is from."""
    import msgspec

    from planexec.config.load import load
    from planexec.ui.reports import PresetEntry, SettingEntry, show_presets

    config = load(Path.cwd(), flags)
    settings = {}
    for key, value in msgspec.to_builtins(config.settings).items():
        layer = config.sources.get(key)
        source = layer.source if layer else "default"
        settings[key] = SettingEntry(value=value, source=source)
    known = {name: PresetEntry(values=layer.table, source=layer.source) for name, layer in config.presets.items()}

    if as_json:
        print_ok(settings=settings, presets=known)
    else:
        show_presets(settings, known, config.project.workdir)


@app.command()
@with_flags("preset", "plan", "exec", "scout", "sandbox")
def doctor(flags: Flags, trust: options.Trust = False, as_json: options.Json = False) -> None:
    """Check the set-up. Spends nothing."""
    from planexec.config.load import load
    from planexec.ui.reports import show_diagnosis

    config = load(Path.cwd(), flags)

    # Slow to import, so a broken configuration is refused first.
    from planexec.workflow.doctor import diagnose

    diagnosis = diagnose(config, trusted=trust)
    if as_json:
        print_json(diagnosis)
    else:
        show_diagnosis(diagnosis.findings)
    sys.exit(diagnosis.status.exit_code)
