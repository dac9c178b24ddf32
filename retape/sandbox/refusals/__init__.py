"""What a run turns away, and what it says about that."""
