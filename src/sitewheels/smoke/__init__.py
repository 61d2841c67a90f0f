"""Running the final wheel on its targets."""
