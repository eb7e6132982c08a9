"""Reads a campaign's folder."""
