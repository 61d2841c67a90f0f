"""Toolchains, Pythons and root file systems from conda-forge."""
