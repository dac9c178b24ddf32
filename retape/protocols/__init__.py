"""What bytes mean: exchanges, bodies, streams and each provider's dialect. No I/O."""
