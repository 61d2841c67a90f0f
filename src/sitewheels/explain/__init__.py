"""Finding the root cause of a failure in a log, by the rules in rules/."""
