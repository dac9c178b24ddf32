"""Reads refusals, consent and private values out of text, and turns a run's verdicts into safety figures."""
