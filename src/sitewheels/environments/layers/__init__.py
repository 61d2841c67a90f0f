"""Layers: each wraps a command to change its environment variables, modules or root file system."""
