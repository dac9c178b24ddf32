"""The door for plain HTTP, by way of base URLs or the proxy variables."""
