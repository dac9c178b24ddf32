"""Faults, and the seeded schedule that decides where they strike."""
