"""The site wheelhouse."""
