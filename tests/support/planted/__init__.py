"""An agent with bugs that can be switched on, and its shop, for `retape explore` to find them in."""
