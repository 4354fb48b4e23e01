"""The gate, the planner, and what is built on it: explanation and simulation."""
