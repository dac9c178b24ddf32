"""What a world says to a call, and what the call does to its tables."""
