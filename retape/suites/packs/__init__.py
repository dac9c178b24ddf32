"""A pack: scenarios and all that they need, in one sealed file."""
