"""One line that says where a run stands."""

import math
import time
from datetime import timedelta

from planexec.cost.money import dollars
from planexec.store.state import RunState
from planexec.ui.wording import describe_tool_use, duration, short_model, token_count

_MODEL_WIDTH = 24


def status_line(state: RunState) -> str:
    """Return the phase, the model, the totals so far, and what the run is busy with."""
    activity = state.activity
    seconds = state.result.seconds
    if state.setup.ended is None:
        seconds += max(0.0, time.time() - activity.last_event_at)
    model = short_model(activity.model)[-_MODEL_WIDTH:]
    totals = f"{token_count(activity.tokens)} tok {dollars(state.result.usd)} {duration(seconds)}"
    return "  ".join(filter(None, [f"{_phase(state)} {model}".rstrip(), totals, _business(state)]))


def _phase(state: RunState) -> str:
    seconds_to_wait = math.ceil(state.activity.waits_until - time.time())
    if seconds_to_wait > 0:
        return f"limit lifts in {timedelta(seconds=seconds_to_wait)}"
    steps = state.progress.steps_to_do
    if steps and state.activity.phase == "execute":
        return f"execute {len(state.progress.done_steps)}/{len(steps)}"
    return state.activity.phase


def _business(state: RunState) -> str:
    batch = state.activity.batch
    if batch:
        return f"waiting for a batch, {duration(max(0.0, time.time() - batch.at))} so far"
    tool = state.activity.tool
    if tool is None:
        return ""
    use = describe_tool_use(tool.tool, tool.detail)
    return f"↳ {use}" if tool.subagent else use
