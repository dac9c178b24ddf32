"""Which recordings hold in the state that a run's writes imply."""
