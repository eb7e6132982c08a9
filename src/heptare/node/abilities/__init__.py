"""Tries, inside an arm, what grid jobs need and what isolation should stop."""
