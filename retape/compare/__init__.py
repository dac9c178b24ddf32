"""Comparing: two runs with each other, or a cassette with the real services."""
