"""Puts on a run's receipt what its sessions spent and could not report, because they or planexec were killed."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from planexec import events
from planexec.claude.relay import uncounted_warning
from planexec.config import claude_files
from planexec.cost import usage
from planexec.cost.prices import Prices
from planexec.cost.usage import caches_for_an_hour, is_batched, tokens_in, tokens_in_total
from planexec.errors import Invalid
from planexec.names import bare, same_model
from planexec.policy.rules import Rules
from planexec.results import Speaker, Tokens
from planexec.store import locks, spending, unsettled
from planexec.store.journal import Journal
from planexec.store.runs import RunFolder
from planexec.store.state import Setup
from planexec.store.unsettled import Unsettled


class _Charge(NamedTuple):
    tokens: Tokens
    hour_cache: bool = False


class _Line(Struct):
    """One model and speaker since a session was last settled: as Claude Code has it, and as the journal has."""

    made: list[_Charge] = []
    counted: list[_Charge] = []
    uncounted_requests: int = 0


def recover_for_killed_runs() -> None:
    """Complete the receipt, and the month's spending, of every run that was killed with a session unsettled."""
    for mark in unsettled.find_all():
        # Another command may just have taken the run, or this one may not write there. The mark stays for the next.
        with suppress(Invalid, OSError):
            _recover_if_killed(mark)


def _recover_if_killed(mark: Unsettled) -> None:
    folder = RunFolder(Path(mark.run_folder))
    if not folder.journal.exists():
        unsettled.clear(mark.session)
    elif not folder.is_running():
        with locks.hold_run(folder.path):
            journal = Journal(folder)  # first, so that no command waits for a run that it cannot open
            folder.wait_for_processes(running_at=mark.since)
            _recover_and_charge(journal)


def _recover_and_charge(journal: Journal) -> None:
    setup = journal.setup
    rules = Rules.of(setup.settings, claude_files.environment(setup.origin), spent_this_month={})

    def record(spent: events.Spent) -> None:
        journal.add(spent)
        if spent.usd:
            spending.add(setup.origin, rules.name_to_charge(spent.named, setup.models), spent.usd)

    recover(journal, record)
    _warn_of_uncounted_batches(journal)


def _warn_of_uncounted_batches(journal: Journal) -> None:
    """Only `resume` has the credentials to collect them. The warning is dated back, as the spending is."""
    *_, last_event = journal.folder.events()
    for batch in journal.batches.uncounted:
        journal.add(events.Noted(uncounted_warning(batch, can_resume=True), at=last_event.at))


def recover(journal: Journal, record: Callable[[events.Spent], None]) -> None:
    """Record what a run's unsettled sessions have spent besides what its journal has. They must have ended."""
    for mark in unsettled.find_all():
        if mark.run_folder == str(journal.folder.path):
            for spent in _missing(journal, mark):
                record(spent)
            unsettled.clear(mark.session)


def _missing(journal: Journal, mark: Unsettled) -> list[events.Spent]:
    """Return what the transcripts hold and the journal lacks. The relay counts batches."""
    lines: dict[tuple[Speaker, str], _Line] = defaultdict(_Line)
    responses = usage.responses_of(mark.session, mark.since)
    for response in responses:
        if not is_batched(response.usage):
            line = lines[response.speaker, _named(journal.setup, response.model)]
            line.made.append(_Charge(tokens_in(response.usage), caches_for_an_hour(response.usage)))
            line.uncounted_requests += 1
    for model, tokens in _side_requests(journal.setup, mark, responses).items():
        lines["side", model].made.append(_Charge(tokens))

    last_event_at = mark.since
    for event in journal.folder.events():
        last_event_at = event.at
        # Sessions that are unsettled at the same time, such as an executor and its advisor, differ in their phase.
        if isinstance(event, events.Spent) and event.at >= mark.since and event.phase == mark.phase and not event.order:
            speaker: Speaker = "side" if event.speaker == "keep-warm" else event.speaker
            line = lines[speaker, _named(journal.setup, event.named)]
            line.counted.append(_Charge(event.tokens, event.hour_cache))
            line.uncounted_requests -= event.requests

    missing = []
    for (speaker, named), line in lines.items():
        # Dated back, since the time until now is not the run's.
        rest = _rest(journal.setup, mark.phase, speaker, named, line, at=last_event_at)
        if rest.tokens != Tokens():
            missing.append(rest)
    return missing


def _side_requests(setup: Setup, mark: Unsettled, responses: list[usage.Response]) -> dict[str, Tokens]:
    """Return each model's tokens that are in Claude Code's totals, and in no transcript."""
    rest: dict[str, Tokens] = defaultdict(Tokens)
    totals = usage.last_totals_of(mark.session)
    for model, total in totals.items():
        rest[_named(setup, model)] += tokens_in_total(total)
    for model, tokens in mark.counted.items():
        as_in_totals = next((spelling for spelling in totals if same_model(spelling, model)), model)
        rest[_named(setup, as_in_totals)] -= tokens
    for response in responses:
        rest[_named(setup, response.model)] -= tokens_in(response.usage)
    return rest


def _named(setup: Setup, model: str) -> str:
    """Return the name by which the run asked for a model, given that one or the one under which it answered.

    A transcript cannot tell apart two names that a gateway answers alike, so both go by the first.
    """
    served_as = setup.served_as
    answers_as = next((served for named, served in served_as.items() if same_model(model, named)), model)
    for named, served in served_as.items():
        if same_model(answers_as, served):
            return named
    return bare(model)


def _rest(setup: Setup, phase: str, speaker: Speaker, named: str, line: _Line, at: float) -> events.Spent:
    prices = Prices(setup.settings.models)
    served = setup.served_as.get(named, named)
    planner = setup.models.planner
    return events.Spent(
        phase=phase,
        model=served,
        named=named,
        speaker=speaker,
        requests=max(0, line.uncounted_requests),
        tokens=_sum(line.made) - _sum(line.counted),
        usd=_uncounted_usd(line, prices, named if prices.rates(named) else served),
        planner_usd=_uncounted_usd(line, prices, planner.id) if planner else None,
        at=at,
    )


def _sum(charges: list[_Charge]) -> Tokens:
    return sum((charge.tokens for charge in charges), Tokens())


def _uncounted_usd(line: _Line, prices: Prices, model: str) -> float | None:
    """Price each response alone, as their tiers may differ."""
    rates = prices.rates(model)
    if rates is None:
        return None
    made = sum(rates.cost(charge.tokens, hour_cache=charge.hour_cache) for charge in line.made)
    counted = sum(rates.cost(charge.tokens, hour_cache=charge.hour_cache) for charge in line.counted)
    return max(0.0, made - counted)
