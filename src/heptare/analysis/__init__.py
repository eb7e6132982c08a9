"""From trials to estimates, verdicts and warnings. Pure functions."""
