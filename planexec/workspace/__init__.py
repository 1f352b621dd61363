"""A run's working tree: which edits are the run's, and how to show them or take them back.

The run keeps a ledger of its own edits, each with a copy of the file before and after. Whatever else changes in the
tree is the user's, and is left alone. A checkpoint is a position in that ledger.
"""
