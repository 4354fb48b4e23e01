"""How a move goes, as pure functions. `controller/executor.py` does what they ask for."""
