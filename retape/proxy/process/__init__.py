"""The agent's process: its variables, its start and its end."""
