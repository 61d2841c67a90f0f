"""Runs on stacks and targets: standard library only, Python 3.8+, relative imports only."""
