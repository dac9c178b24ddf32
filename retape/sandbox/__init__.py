"""A run: its settings and modes, what it is answered from, and its trace."""
