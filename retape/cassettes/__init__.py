"""Cassettes: the file format, content-hash keys, scrubbing, the index and the journal."""
