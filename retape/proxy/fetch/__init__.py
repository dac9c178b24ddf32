"""Getting the real answer, and passing it on as it arrives."""
