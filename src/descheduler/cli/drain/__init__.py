"""`drain` and `move`."""
