"""What all packages share: errors, messages, the resolved plan and the records.

It travels in the worker's zipapp, so it uses the standard library of Python 3.9 alone.
"""
