"""Stubs of mock servers. An exact one becomes an exchange, and a pattern becomes a mock."""
