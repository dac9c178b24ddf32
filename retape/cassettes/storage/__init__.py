"""Where recordings are kept on disk: the cassette, its index and the journal."""
