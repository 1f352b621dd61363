"""Dollars by month and model. Kept apart from the runs, so that pruning them resets nothing."""

import time
from collections import defaultdict
from pathlib import Path

import msgspec

from planexec.project import Project
from planexec.store import lines


class Charge(msgspec.Struct, array_like=True):
    model: str
    usd: float


def _this_months_file(project: Project) -> Path:
    return project.shared_state / "spending" / f"{time.strftime('%Y-%m')}.jsonl"


def add(project: Project, model: str, usd: float) -> None:
    lines.append(_this_months_file(project), Charge(model, usd))


def this_month(project: Project) -> dict[str, float]:
    """Return the dollars spent on each model in this calendar month."""
    totals: dict[str, float] = defaultdict(float)
    for charge in lines.read(_this_months_file(project), msgspec.json.Decoder(Charge)):
        totals[charge.model] += charge.usd
    return totals
