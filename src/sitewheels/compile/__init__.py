"""The compile stage: turns a fetched source into a raw wheel, with no network."""
