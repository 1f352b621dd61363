"""A scripted, metered Messages API on loopback, for running the real Claude Code binary at no cost."""

from planexec.testing.batches import Batches, MessageBatch
from planexec.testing.messages import Call, Failure, Reply, Request, Script, Stall, call, say
from planexec.testing.meter import Bill, Meter
from planexec.testing.server import Exchange, ScriptedApi
from planexec.testing.virtual_clock import VirtualClock

__all__ = [
    "Batches",
    "Bill",
    "Call",
    "Exchange",
    "Failure",
    "MessageBatch",
    "Meter",
    "Reply",
    "Request",
    "Script",
    "ScriptedApi",
    "Stall",
    "VirtualClock",
    "call",
    "say",
]
