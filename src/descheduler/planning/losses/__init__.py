"""What the loss of some nodes takes down, and what cannot come back."""
