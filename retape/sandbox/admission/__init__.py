"""From a request as it arrived to a `Call`."""
