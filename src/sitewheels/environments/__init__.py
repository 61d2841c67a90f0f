"""The one way to run a command somewhere."""
