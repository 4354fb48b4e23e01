"""Reading and checking a policy."""
