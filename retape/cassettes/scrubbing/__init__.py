"""Keeping secrets and personal data off the disk."""
