"""A demonstration cluster on one machine, from the real programs: Slurm on loopback, Lmod and Environment Modules."""
