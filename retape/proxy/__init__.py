"""The pipeline, the upstream client, and the doors through which requests come in."""
