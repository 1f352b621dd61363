"""The person at the terminal."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from planexec.config.schema import Via
from planexec.results import Question
from planexec.ui import console as ui
from planexec.ui.console import err
from planexec.ui.keyboard import choose, edit, read_line
from planexec.ui.live import LiveView
from planexec.ui.quote import show_quote
from planexec.user import Change, Decision, Go, Proposal, Remedy, Revise, Save, User

_ROUTES: dict[str, Via] = {"a": "auto", "s": "switch", "h": "handoff", "p": "stay"}


class TerminalUser(User):
    present = approves = True

    def __init__(self, view: LiveView) -> None:
        self._view = view
        self._turn = anyio.Lock()
        self._shown: str | None = None
        self._always: set[str] = set()

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        """One question at a time, however many runs and subagents have one."""
        async with self._turn:
            with self._view.paused():
                err.print()
                yield

    async def trust(self, items: Sequence[str]) -> bool:
        async with self._asking():
            ui.say(err, ("This repository would run commands or set the environment:", "bold"))
            for item in items:
                ui.say(err, f"  {item}")
            ui.say(err, "Trust it? You are asked again only if these change.")
            return await choose("yes", "no") == "y"

    async def approve(self, proposal: Proposal) -> Decision:
        async with self._asking():
            self._present(proposal)
            while True:
                match await choose("go", "edit", "revise", "model", "via", "save and stop"):
                    case "g":
                        return Go()
                    case "s":
                        return Save()
                    case "e":
                        await edit(proposal.path)
                        return Change()
                    case "r" if feedback := await read_line("What should change?"):
                        return Revise(feedback)
                    case "m" if model := await read_line(f"Executor (now {proposal.executor}):"):
                        return Change(exec=model)
                    case "v":
                        return Change(via=_ROUTES[await choose("auto", "switch", "handoff", "planner stays on")])

    def _present(self, proposal: Proposal) -> None:
        if proposal.text != self._shown:
            self._shown = proposal.text
            # As source rather than rendered: Markdown can hide text from a reader that a model will obey.
            plan = ui.text(proposal.text.strip())
            plan.highlight_regex(r"(?m)^#{1,6} .*$", "bold")
            plan.highlight_regex(r"`[^`\n]+`", "cyan")
            err.rule(ui.text(proposal.path.name), style="dim")
            err.print(plan)
            err.rule(style="dim")
        for found in proposal.findings:
            ui.finding(err, found, proposal.path.name)
        show_quote(err, proposal.quote)
        ui.say(err, f"Executor: {proposal.executor}.")
        for command in proposal.commands:
            ui.say(err, "Going ahead also approves this check from the plan: ", (command, "bold"))

    async def approve_commands(self, commands: Sequence[str]) -> bool:
        async with self._asking():
            ui.say(err, ("The plan verifies itself with these commands. Run them?", "bold"))
            for command in commands:
                ui.say(err, f"  {command}")
            return await choose("yes", "no") == "y"

    async def permit(self, call: str, reason: str) -> bool:
        if call in self._always:
            return True
        async with self._asking():
            ui.say(
                err,
                ("Allow ", "bold"),
                call,
                ("?", "bold"),
                (f"\n{reason[:1].upper()}{reason[1:]}" if reason else "", "dim"),
            )
            if (key := await choose("yes", "no", "always, for this call in this run")) == "a":
                self._always.add(call)
            return key != "n"

    async def answer(self, questions: Sequence[Question]) -> list[str]:
        async with self._asking():
            return [await _answer(asked) for asked in questions]

    async def remedy(self, plan: Path, questions: Sequence[Question]) -> Remedy:
        async with self._asking():
            ui.say(err, ("The plan did not pass its check.", "bold"))
            for asked in questions:
                ui.question(err, asked)
            key = await choose("answer", "edit the plan", "go ahead anyway", "stop")
            if key == "e":
                await edit(plan)
            remedies: dict[str, Remedy] = {"a": "answer", "e": "edited", "g": "go", "s": "stop"}
            return remedies[key]


async def _answer(asked: Question) -> str:
    ui.question(err, Question(asked.step, asked.question))
    options = {str(number): option for number, option in enumerate(asked.options, 1)}
    for number, option in options.items():
        ui.say(err, (f"  {number} ", "bold cyan"), option)
    while not (line := await read_line("A number, or your own words:" if options else "Answer:")):
        pass
    numbers = line.replace(",", " ").split()
    return ", ".join(options[number] for number in numbers) if numbers and set(numbers) <= options.keys() else line
