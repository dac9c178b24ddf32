"""The ways to answer a call without the network."""
