"""Plans, explanations and simulations as text, JSON and HTML."""
