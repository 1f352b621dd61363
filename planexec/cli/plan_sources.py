"""Getting the plans for `handoff`: from files, from stdin, or from a list of the latest."""

from pathlib import Path

from planexec.cli.options import Flags
from planexec.cli.terminal import can_ask, read_stdin
from planexec.config import claude_files
from planexec.config.load import load, project_at
from planexec.errors import Invalid, Status, Stop
from planexec.plans import document, export
from planexec.project import Project, claude_home

_STDIN = Path("-")
_NAME_A_PLAN = "Name one with `planexec handoff PLAN`, or pipe one to `planexec handoff -`."


def plan_files(arguments: list[Path] | None, flags: Flags, *, may_ask: bool) -> list[Path]:
    """Return the files that the arguments stand for."""
    if not arguments:
        if not (may_ask and can_ask()):
            raise Invalid("No plan was given.", _NAME_A_PLAN)
        return [_choose_from_latest(flags)]
    if _STDIN not in arguments:
        return arguments
    if len(arguments) > 1:
        raise Invalid("A plan on stdin is handed off alone.", "Save it to a file, and name that with the others.")
    return [_keep(read_stdin("plan"))]


def _keep(text: str) -> Path:
    """Save a plan that has no file. The same plan gets the same file, so a second handoff carries on from the first."""
    plan = document.parse(text)
    if not plan.body.strip() and not plan.steps:
        raise Invalid("The plan on stdin is empty.", "Check the command that was to print it.")
    project = project_at(Path.cwd())
    project.create_state()
    folder = _piped_plans_folder(project)
    wanted = folder / export.file_name(text)
    for path in folder.glob(f"{wanted.stem}*.md"):
        if path.read_bytes() == text.encode():
            return path
    return export.save(text, wanted)


def _piped_plans_folder(project: Project) -> Path:
    # Not `plans_dir`: the repository may have set that, and has not been trusted yet.
    return project.state / "plans"


def _choose_from_latest(flags: Flags) -> Path:
    import anyio

    from planexec.ui.plan_picker import latest_plans, pick_plan

    config = load(Path.cwd(), flags)
    project = config.project
    own = latest_plans([config.settings.plans_folder(project.workdir), _piped_plans_folder(project)])
    # Our planner drafts in Claude Code's folder, so that has copies of the project's plans.
    claudes = latest_plans(_claude_plans_folders(project), known=own)
    if not own and not claudes:
        raise Invalid("No plan was given, and neither this project nor Claude Code has saved one.", _NAME_A_PLAN)

    groups = {"This project's plans": own, "Claude Code's plans, which may be for other projects": claudes}
    chosen = anyio.run(pick_plan, groups, project)
    if chosen is None:
        raise Stop(Status.INTERRUPTED, "No plan was chosen.")
    return chosen


def _claude_plans_folders(project: Project) -> list[Path]:
    folders = [claude_home() / "plans"]
    for settings in claude_files.all_settings(project).values():
        configured = settings.get("plansDirectory")
        if configured and isinstance(configured, str):
            folders.append(project.root / configured)
    return folders
