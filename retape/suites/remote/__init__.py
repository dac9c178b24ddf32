"""A sweep whose agent is on one machine, and whose cassettes and scoring are on a server."""
