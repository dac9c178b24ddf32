"""Drafts scenarios from what real users asked: reads logs, groups the requests by intent, and writes the file."""
