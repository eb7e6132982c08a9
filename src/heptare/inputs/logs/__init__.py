"""One reader for each tool. It returns the runs, failed ones too, or None for another's file."""
