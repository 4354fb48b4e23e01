"""The loop, carrying out a Plan, the lease, metrics and health."""
