"""RPATHs, libraries, the glibc floor and tags."""
