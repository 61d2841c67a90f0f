"""The smoke stage: running a finished wheel on its targets."""
