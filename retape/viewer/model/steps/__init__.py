"""What a step shows: its messages, its pictures and its raw exchange."""
