"""One trial: its copies are launched, given their turns, read and judged."""
