"""What runs inside a guest before the worker does."""
