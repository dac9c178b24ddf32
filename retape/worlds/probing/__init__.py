"""Choosing what to ask staging, and adding its answers to a world. The caller supplies the network."""
