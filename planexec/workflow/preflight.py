"""Resolves the models, applies the policy, and makes sure that the executor answers before a plan is paid for."""

from collections.abc import Collection

import anyio
from msgspec.structs import replace

from planexec import events as e
from planexec.claude import faults
from planexec.claude.survey import survey
from planexec.errors import Invalid, Status, Stop
from planexec.names import same_model
from planexec.results import Cast, Model, Tokens
from planexec.store import worktrees
from planexec.workflow import checks
from planexec.workflow.run import Run

_TYPICAL_REQUEST = Tokens(output=439, cache_read=60_000, cache_write=1_800)


async def preflight(run: Run) -> None:
    run.emit(e.PhaseBegan("preflight"))
    await choose_cast(run)
    if run.record.started.worktree:
        await _prepare_worktree(run)
    if run.record.executing:
        run.workspace.leave_out_the_users_edits(await anyio.to_thread.run_sync(run.workspace.snapshots.take))


async def choose_cast(run: Run) -> None:
    async with run.pool.surveying:
        cast = await _surveyed(run)
    unpriced = [model.id for _, model in cast.roles if not run.prices.rates(model.id)]
    if unpriced and run.settings.budget is not None:
        cause = f"A budget cannot be kept, because the price of {unpriced[0]} is unknown."
        raise Invalid(cause, "Give its price or `same-as` under [tool.planexec.models]; see docs/providers.md.")
    run.emit(e.Ready(cast, run.pool.payer))
    if cast.planner and run.record.kind == "run" and run.settings.via != "stay":
        _warn_if_no_cheaper(run, cast.planner, cast.executor)


def _specs(run: Run) -> dict[str, str | None]:
    settings, kind = run.settings, run.record.kind
    plans, works = kind in ("run", "plan"), kind in ("run", "handoff")
    executor = settings.plan if plans and settings.via == "stay" else settings.exec
    return {
        "planner": settings.plan if plans else None,
        "executor": executor,
        "scout": settings.scout or executor,
        "advisor": settings.advisor if works else None,
        "reviewer": settings.review if works else None,
    }


def _cast(specs: dict[str, str | None], ladder: Collection[str], models: dict[str, Model]) -> Cast:
    roles = {role: models[spec] if spec else None for role, spec in specs.items()}
    return Cast(**roles, ladder=tuple(models[spec] for spec in ladder))  # type: ignore[arg-type]


async def _surveyed(run: Run) -> Cast:
    pool, specs = run.pool, _specs(run)
    ladder = run.settings.escalate if run.record.kind in ("run", "handoff") else ()
    names = list(dict.fromkeys(spec for spec in (*specs.values(), *ladder) if spec))
    if all(name in pool.models for name in names):
        return _cleared(run, _cast(specs, ladder, pool.models))

    async with anyio.create_task_group() as warming:  # the price list loads while Claude Code starts
        warming.start_soon(anyio.to_thread.run_sync, run.prices.rates, "claude-opus-5")
        try:
            async with survey(run.origin) as claude:
                if not claude.payer:
                    raise Stop(Status.API_ERROR, "Claude Code has no credentials.", faults.CREDENTIALS)
                models = {name: await claude.resolve(name) for name in names}
                cast = _cleared(run, _cast(specs, ladder, models))
                for model in models.values():
                    await claude.check_allowed(model)
                if run.record.kind == "run" and not run.has_plan:
                    await claude.probe(cast.executor)
                pool.models |= models
                pool.payer, pool.extras = claude.payer, await claude.extras()
                return cast
        except Stop as stop:
            failure = stop  # raised inside the group, it would come out wrapped
    raise failure


def _cleared(run: Run, cast: Cast) -> Cast:
    # A planner that has finished may have used up its month; that is no reason to strand the execution.
    if refusal := run.rules.against_cast(replace(cast, planner=None) if run.record.executing else cast):
        run.record_refusal(*refusal)
        raise Stop(Status.REFUSED, f"Policy: {refusal[1]}.", "Name another model, or see `planexec policy allow`.")
    return cast


def _warn_if_no_cheaper(run: Run, planner: Model, executor: Model) -> None:
    if same_model(planner.id, executor.id) and planner.effort != executor.effort:
        return
    theirs, ours = run.prices.rates(planner.id), run.prices.rates(executor.id)
    if theirs and ours and ours.cost(_TYPICAL_REQUEST) >= theirs.cost(_TYPICAL_REQUEST):
        run.note("no-cheaper", f"the executor, {executor.id}, is no cheaper than the planner")


async def _prepare_worktree(run: Run) -> None:
    if not run.record.worktree:
        made = await anyio.to_thread.run_sync(worktrees.create, run.origin, run.folder.id)
        run.workspace.move_to(made)
        if made.carried:
            run.note("carried", f"{len(made.carried)} uncommitted file(s) were copied into the worktree", "info")
    if not run.project.workdir.is_dir():
        raise Invalid(
            f"The worktree {run.project.root} is gone.", f"Start again: `planexec handoff {run.folder.plan}`."
        )
    if run.settings.setup and not run.record.executing:
        outcome, _ = await checks.run_command(run, run.settings.setup)
        if not outcome.passed:
            cause = f"The setup command `{outcome.command}` failed:\n{outcome.output}\n"
            raise Stop(Status.FAILED, cause, "Mend it, then `planexec resume RUN`.")
