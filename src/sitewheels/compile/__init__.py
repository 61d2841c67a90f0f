"""From fetched sources to a raw wheel, with no network."""
