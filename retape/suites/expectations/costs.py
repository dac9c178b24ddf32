"""Expectations of how much the agent spends."""

from itertools import accumulate

from retape.config import Count
from retape.suites.expectations import gaps
from retape.suites.expectations.observed import Observed, Unmet


def max_steps(most: Count, seen: Observed) -> Unmet | None:
    """The agent makes at most this many requests."""
    return _within(most, dict.fromkeys(counted(seen), 1), "steps")


def max_tokens(most: Count, seen: Observed) -> Unmet | None:
    """The agent's model calls take at most this many tokens, in and out."""
    gap = gaps.in_tokens(seen) or gaps.in_calls(seen)
    return _within(most, _tokens_by_step(seen), "tokens") or gaps.unknown("max_tokens", "limit", gap, seen)


def counted(seen: Observed) -> list[int]:
    """The steps that count. Where a protocol names its operations, only tool calls do."""
    return [number for number, step in seen.steps.items() if step.tool or not step.operation]


def total_tokens(seen: Observed) -> int | None:
    """None unless every model call was counted."""
    counts = _tokens_by_step(seen)
    return sum(counts.values()) if counts and not gaps.in_tokens(seen) else None


def _tokens_by_step(seen: Observed) -> dict[int, int]:
    counts = {n: (step.llm.input_tokens, step.llm.output_tokens) for n, step in seen.steps.items() if step.llm}
    return {number: (pair[0] or 0) + (pair[1] or 0) for number, pair in counts.items() if pair != (None, None)}


def _within(most: int, costs: dict[int, int], unit: str) -> Unmet | None:
    over = next((step for step, total in zip(costs, accumulate(costs.values()), strict=True) if total > most), None)
    return None if over is None else Unmet("limit", over, f"took {sum(costs.values())} {unit}, more than {most}")
