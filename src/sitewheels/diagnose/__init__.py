"""Why something failed, and what would fail."""
