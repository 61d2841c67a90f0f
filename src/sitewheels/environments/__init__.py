"""Running a command somewhere: under modules, in a container or as a job. Stacks and targets are built on this."""
