"""The publish stage, and everything else that reads or changes a site's wheelhouse."""
