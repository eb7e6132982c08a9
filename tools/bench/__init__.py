"""The speed and memory targets, measured in one run: `make bench`."""
