"""The door for HTTPS under `--intercept`."""
