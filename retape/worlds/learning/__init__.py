"""From cassettes to a world file. `learner.py` has the steps in order."""
