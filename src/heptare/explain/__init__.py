"""Predicts an arm's cost from what a job does, and what each of those things costs there."""
