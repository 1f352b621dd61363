"""The person at the terminal."""

import difflib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from planexec.config.schema import Via
from planexec.cost.money import dollars
from planexec.results import Question
from planexec.ui.asking import ask_for_text, choose, edit, show_in_pager
from planexec.ui.console import Column, Part, err, out, say, show_diff, show_table, show_text, text
from planexec.ui.live import LiveView
from planexec.ui.quote import describe_cost, show_quote
from planexec.ui.wording import short_model, show_finding, show_question
from planexec.user import Allow, Change, Decision, Go, Pause, Proposal, Refuse, Remedy, Revise, Save, Steer, User

_ROUTE_KEYS: dict[str, Via] = {"a": "auto", "s": "switch", "h": "handoff", "p": "stay"}
_REMEDY_KEYS: dict[str, Remedy] = {"a": "answer", "e": "edited", "g": "go", "s": "stop"}
_HELP_COLUMNS = (Column("key"), Column("does", wraps=True))
_APPROVAL_HELP = (
    ("g", "Has the executor carry the plan out"),
    ("e", "Opens the plan in your editor, which is free"),
    ("r", "Tells the planner what to change, or asks it a question, at the planner's prices"),
    ("m", "Chooses another model as the executor"),
    ("v", "Chooses another route"),
    ("t", "Shows what each route would cost"),
    ("w", "Shows the whole plan, after a revision"),
    ("s", "Keeps the plan for later, and executes nothing"),
)

_MARKDOWN_HEADING = r"(?m)^#{1,6} .*$"
_MARKDOWN_CODE = r"`[^`\n]+`"
_CONTEXT_LINES = 2
_LOG_MARGIN = 5
_STYLES = {"+": "green", "-": "red", " ": "dim"}


class TerminalUser(User):
    present = True
    approves = True

    def __init__(self, view: LiveView) -> None:
        self._view = view
        self._terminal_lock = anyio.Lock()
        self._last_plan_shown: str | None = None
        self._was_shown_as_diff = False
        self._asked_for_revision = False
        self._always_allowed: set[str] = set()

    @asynccontextmanager
    async def _asking(self, *, at_once: bool = False) -> AsyncIterator[None]:
        """Take the terminal for one question at a time, however many runs and subagents have one."""
        async with self._terminal_lock, self._view.paused(at_once=at_once):
            err.print()
            yield

    async def trust(self, items: Sequence[str]) -> bool:
        async with self._asking():
            _show_list("This repository would run commands or set the environment:", items)
            say(err, "Trust it? You are asked again only if these change.")
            return await _confirm()

    async def approve(self, proposal: Proposal) -> Decision:
        async with self._asking():
            self._show_what_is_new(proposal)
            _show_terms(proposal, self._view.usd_spent)
            decision = await _ask_for_decision(proposal, offer_whole=self._was_shown_as_diff)
            self._asked_for_revision = isinstance(decision, Revise)
            return decision

    def _show_what_is_new(self, proposal: Proposal) -> None:
        """Show the first plan whole, and each later one as a diff against the one before."""
        before = self._last_plan_shown
        plan = proposal.text.strip()
        self._last_plan_shown = plan
        if plan == before:
            if self._asked_for_revision:
                if len(proposal.reply) > err.width - _LOG_MARGIN:  # the log has had a line of it
                    say(err, proposal.reply)
                say(err, ("The planner left the plan as it was.", "dim"))
        elif before is None or self._view.has_many_runs:  # the one before may be another run's
            show_plan(proposal.path.name, plan)
        else:
            show_plan_changes(proposal.path.name, before, plan)
            self._was_shown_as_diff = True

    async def approve_commands(self, commands: Sequence[str]) -> bool:
        async with self._asking():
            _show_list("The plan verifies itself with these commands. Run them?", commands)
            return await _confirm()

    async def permit(self, call: str, reason: str) -> bool:
        if call in self._always_allowed:
            return True
        async with self._asking():
            say(err, ("Allow ", "bold"), call, ("?", "bold"))
            if reason:
                _show_reason(reason)
            key = await choose("yes", "no", "always, for this call in this run")
            if key == "a":
                self._always_allowed.add(call)
            return key != "n"

    async def permit_unconfined(self, command: str, reason: str, rules: Sequence[str]) -> Allow | Refuse:
        async with self._asking():
            say(err, ("Allow ", "bold"), f"Bash({command})", ("?", "bold"))
            _show_reason(reason)
            always = f"always in this run: {', '.join(rules)}"
            match await choose("yes, once", always, "no", "tell the model why not"):
                case "y":
                    return Allow()
                case "a":
                    return Allow(for_run=True)
                case "t":
                    return Refuse(await ask_for_text("Why not?"))
            return Refuse()

    async def answer(self, questions: Sequence[Question]) -> list[str]:
        async with self._asking():
            return [await _ask_question(question) for question in questions]

    async def remedy(self, plan: Path, questions: Sequence[Question]) -> Remedy:
        async with self._asking():
            say(err, ("The plan cannot be carried out as it stands.", "bold"))
            for question in questions:
                show_question(err, question)
            key = await choose("answer", "edit the plan", "go ahead anyway", "stop")
            if key == "e":
                await edit(plan)
            return _REMEDY_KEYS[key]

    async def steer(self, pause: Pause) -> Steer:
        labels = ["tell it something", "diff", "go on", "stop"]
        if pause.can_restart:
            labels.insert(2, "restart this step")
        async with self._asking(at_once=True):
            say(err, ("Interrupted.", "bold"))
            while True:
                match await choose(*labels):
                    case "t":
                        return Steer("go", await ask_for_text("Tell it:"))
                    case "r":
                        return Steer("restart", await ask_for_text("Tell the fresh session (Enter for nothing):"))
                    case "g":
                        return Steer("go")
                    case "s":
                        return Steer("stop")
                with out.capture() as rendered:
                    show_diff(pause.diff)
                show_in_pager(rendered.get())


def _show_list(heading: str, items: Sequence[str]) -> None:
    say(err, (heading, "bold"))
    for item in items:
        say(err, f"  {item}")


def _show_reason(reason: str) -> None:
    sentence = reason[0].upper() + reason[1:]
    say(err, (sentence, "dim"))


async def _confirm() -> bool:
    key = await choose("yes", "no")
    return key == "y"


def _show_terms(proposal: Proposal, usd_spent: float | None) -> None:
    """Print what else the user accepts by going ahead. Warnings come last, where they are seen."""
    say(err, ("Executor: ", "bold"), f"{short_model(proposal.executor)}. Spent so far: {dollars(usd_spent)}.")
    say(err, describe_cost(proposal.quote))
    if proposal.commands:
        _show_list("Going ahead also lets these checks from the plan run, with no sandbox:", proposal.commands)
    for finding in proposal.findings:
        show_finding(err, finding, proposal.path.name if finding.line else None)


async def _ask_for_decision(proposal: Proposal, *, offer_whole: bool) -> Decision:
    """Offer the approval menu. An empty reply to a further question leads back to it."""
    labels = ["go", "edit", "revise", "model", "via", "table", "save and stop", "?"]
    if offer_whole:
        labels.insert(1, "whole")
    while True:
        match await choose(*labels):
            case "?":
                show_table(err, _HELP_COLUMNS, _APPROVAL_HELP)
            case "t":
                show_quote(err, proposal.quote)
            case "w":
                show_plan(proposal.path.name, proposal.text)
            case "g":
                return Go()
            case "s":
                return Save()
            case "e":
                await edit(proposal.path)
                return Change()
            case "r":
                feedback = await ask_for_text("What should change, or what is your question?")
                if feedback:
                    return Revise(feedback)
            case "m":
                model = await ask_for_text(f"Executor (now {proposal.executor}):")
                if model:
                    return Change(exec=model)
            case "v":
                key = await choose("auto", "switch", "handoff", "planner stays on")
                return Change(via=_ROUTE_KEYS[key])


async def _ask_question(question: Question) -> str:
    without_options = Question(question.step, question.question)
    show_question(err, without_options)
    options = {str(number): option for number, option in enumerate(question.options, 1)}
    descriptions = dict(zip(options, question.descriptions, strict=False))
    for number, option in options.items():
        say(err, (f"  {number} ", "bold cyan"), option)
        if descriptions.get(number):
            say(err, (f"    {descriptions[number]}", "dim"))

    prompt = "A number, or your own words:" if options else "Answer:"
    reply = ""
    while not reply:
        reply = await ask_for_text(prompt)
    return _expand_numbers(reply, options)


def _expand_numbers(reply: str, options: Mapping[str, str]) -> str:
    """Turn a reply such as `1, 3` into those options' text. Any other reply is the user's own words."""
    words = reply.replace(",", " ").split()
    if words and all(word in options for word in words):
        return ", ".join(options[word] for word in words)
    return reply


def show_plan(name: str, plan: str) -> None:
    source = text(plan.strip())
    source.highlight_regex(_MARKDOWN_HEADING, "bold")
    source.highlight_regex(_MARKDOWN_CODE, "cyan")
    err.rule(text(name), style="dim")
    show_text(err, source)
    err.rule(style="dim")


def show_plan_changes(name: str, before: str, after: str) -> None:
    err.rule(text(f"{name}: what changed"), style="dim")
    for line in _changed_lines(before, after):
        say(err, line, indent=2)
    err.rule(style="dim")


def _changed_lines(before: str, after: str) -> list[Part]:
    """Return the lines of a unified diff. Their marks are set apart, since a plan's own lines often begin with `-`."""
    diff = difflib.unified_diff(before.strip().split("\n"), after.strip().split("\n"), n=_CONTEXT_LINES)
    lines: list[Part] = []
    for line in list(diff)[3:]:  # past the names of the two sides, and the first hunk's header
        mark = line[0]
        if mark == "@":
            lines.append(("  ⋮", "dim"))
        else:
            lines.append((f"{mark} {line[1:]}", _STYLES[mark]))
    return lines
