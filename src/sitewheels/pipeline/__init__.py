"""fetch -> compile -> repair -> smoke, over a matrix of releases, Pythons and stacks."""
