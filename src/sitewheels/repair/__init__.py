"""The repair stage: finding out why a wheel would not load, and fixing its RPATHs, libraries, glibc floor and tags."""
