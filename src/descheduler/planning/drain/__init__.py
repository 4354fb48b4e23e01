"""What `drain` and `move` ask of the planner, and what they make of its answers."""
