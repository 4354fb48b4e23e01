"""The only code that speaks to an API server or a metrics service."""
