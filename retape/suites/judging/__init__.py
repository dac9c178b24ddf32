"""Models that judge answers, how far they agree with each other and with people, and blind comparisons."""
