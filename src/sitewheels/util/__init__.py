"""Plumbing that every layer may use: errors, files, processes, locks, the cache and progress."""
