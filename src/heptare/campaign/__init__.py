"""The campaign folder: making one, and finishing what it lacks."""
