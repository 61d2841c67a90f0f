"""Checks that say, before a build, what would fail on this machine, a stack or a target."""
