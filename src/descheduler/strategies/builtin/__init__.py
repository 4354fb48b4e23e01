"""One file to a strategy: its arguments, whom it nominates, and where a pod would be better off."""
