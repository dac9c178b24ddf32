"""The ways in which a request reaches the pipeline."""
