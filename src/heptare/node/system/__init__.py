"""What the worker reads from its node, and what it sets up there."""
