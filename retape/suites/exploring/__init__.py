"""`retape explore`: each fault at each place where it can strike."""
