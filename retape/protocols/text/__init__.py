"""Finding and replacing values in a message while every other byte stays as it was."""
