"""Learning a list: how it is paged, sorted and filtered, and how much of its table is known."""
