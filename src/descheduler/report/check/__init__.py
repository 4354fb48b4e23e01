"""The result of `check`."""
