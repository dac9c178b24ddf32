"""The cassette file: how exchanges are written as YAML and read back."""
