"""What the commands do: a request becomes a plan of jobs, and running the plan gives their results."""
