"""Predicts an arm's cost from what a workload does, and what each of those things costs there."""
