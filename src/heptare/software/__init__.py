"""Installs the pinned software and builds the workloads that need it."""
