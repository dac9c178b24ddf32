"""Runs, comparisons and suite reports as web pages."""
