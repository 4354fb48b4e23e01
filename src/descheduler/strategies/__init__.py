"""What a strategy is, and the ten that are built in."""
