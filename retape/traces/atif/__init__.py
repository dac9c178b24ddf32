"""A trace as a trajectory in Harbor's Agent Trajectory Interchange Format."""
