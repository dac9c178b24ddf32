"""The rules that fit what was recorded: answers, errors and effects."""
