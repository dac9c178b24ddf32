"""Judges a stand-in for a service by the service's own answers. It uses retape only over HTTP."""
