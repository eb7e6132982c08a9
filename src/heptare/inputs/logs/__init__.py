"""One reader for each tool. It returns the runs, failed ones too, or None for another's file.

A reader is a function from a `Source` to a list of `run.Run`, with a line in `recognition.READERS`.
"""
