"""The worker: runs blocks on a node.

It travels as a zipapp to nodes that have only Python 3.9, so it uses the standard library alone
and imports nothing of heptare but `core`.
"""
