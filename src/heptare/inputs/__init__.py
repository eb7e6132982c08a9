"""Readers: from files to one table of trials."""
