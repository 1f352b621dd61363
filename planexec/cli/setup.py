"""The commands about configuration."""

import sys
from pathlib import Path

import typer

from planexec.cli import options as o
from planexec.cli.exits import print_json, print_ok

app = typer.Typer()


@app.command()
def init(as_json: o.Json = False) -> None:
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
    elif added:
        say(out, f"Added to {path.name}:\n\n{added}")
        say(out, 'Next: planexec run "<task>"' if "verify" in added else "No test command was found: add `verify`.")
    else:
        say(out, f"{path} already configures planexec. `planexec presets` shows it.")


@app.command()
@o.with_flags(*o.EVERY_KEY)
def presets(flags: o.Flags, as_json: o.Json = False) -> None:
    """Show the resolved configuration, and where each value is from."""
    import msgspec

    from planexec.config.load import load
    from planexec.ui.tables import show_presets

    config = load(Path.cwd(), flags)
    values = {
        key: {"value": value, "source": config.sources[key].source if key in config.sources else "default"}
        for key, value in msgspec.to_builtins(config.settings).items()
    }
    known = {name: {"values": layer.table, "source": layer.source} for name, layer in config.presets.items()}
    print_ok(settings=values, presets=known) if as_json else show_presets(values, known, config.project.workdir)


@app.command()
@o.with_flags("preset", "plan", "exec", "scout")
def doctor(flags: o.Flags, trust: o.Trust = False, as_json: o.Json = False) -> None:
    """Check the set-up. Spends nothing."""
    from planexec.config.load import load
    from planexec.ui.tables import show_diagnosis

    config = load(Path.cwd(), flags)
    from planexec.workflow.doctor import diagnose

    diagnosis = diagnose(config, trusted=trust)
    print_json(diagnosis) if as_json else show_diagnosis(diagnosis.findings)
    sys.exit(diagnosis.status.exit_code)
