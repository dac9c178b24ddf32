"""What happened in a run: its steps, events, findings and summary, and the history of runs."""
