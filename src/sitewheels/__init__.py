"""Build, repair, test and publish Rust-backed Python wheels for HPC clusters.

The public Python surface is `sitewheels.cli.main` and `sitewheels.sessions.register`. The rest is private.
"""

__version__ = "0.1.0"
