"""heptare: what job isolation costs on a grid site's own nodes."""

__version__ = "0.1.0"
