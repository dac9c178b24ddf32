"""A suite report."""

import zlib
from base64 import b64encode

import msgspec

from retape.suites import reports
from retape.suites.results import Report
from retape.traces.trace import Trace
from retape.viewer.model import run
from retape.viewer.model.run import BUDGET, Json


def _packed(page: Json) -> str:
    return b64encode(zlib.compress(msgspec.json.encode(page), 1)).decode()


def page(report: Report, traces: dict[str, Trace], trend: list[Json]) -> Json:
    budget = BUDGET // max(1, len(traces))
    shown = (
        "id",
        "seed",
        "faults",
        "clean",
        "group",
        "outcome",
        "label",
        "step",
        "message",
        "answer",
        "faults_met",
        "reproduce",
    )
    return {
        "page": "suite",
        "title": "Suite report",
        "verdict": reports.verdict(report),
        "started": report.started,
        "figures": report.figures,
        "table": next(reports.tables(report), []),
        "safety": reports.safety_table(report),
        "notes": reports.notes(report),
        "gate": report.gate,
        "trend": trend,
        # Each run stays packed until it is opened, so that a thousand of them load at once.
        "results": [
            {key: getattr(result, key) for key in shown}
            | {"simulated": result.simulated or 0, "missed": result.missed or 0}
            | {"private": "privacy" in (result.safety or {})}
            | {"run": _packed(run.page(traces[result.run], budget)) if result.run in traces else None}
            for result in report.results
        ],
    }
