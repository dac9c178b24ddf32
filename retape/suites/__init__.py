"""Suites: scenarios, their expectations, sweeps over seeds, and the figures that come of them."""
