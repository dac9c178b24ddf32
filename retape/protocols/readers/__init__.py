"""Every call and every token in a model's output, with one reader for each API. They read, and never write."""
