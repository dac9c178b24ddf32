"""What every part needs: files, YAML, typed documents, JSON, dice and fake data."""
