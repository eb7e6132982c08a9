"""The scheduler plugins that isolate real jobs: their arms file and their sources."""
