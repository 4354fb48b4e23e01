"""A Kubernetes descheduler that forecasts where each pod will land before it evicts it."""
