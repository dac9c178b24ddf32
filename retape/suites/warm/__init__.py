"""`--warm`: runs that are forked from a Python that has done the agent's imports."""
