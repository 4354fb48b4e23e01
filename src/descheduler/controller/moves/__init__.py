"""What the executor works with: its requests, its last checks and its records."""
