"""Runners: each starts a command, on this machine or on another node."""
