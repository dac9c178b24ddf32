"""retape inside other people's evaluation harnesses. docs/harnesses.md describes each."""
