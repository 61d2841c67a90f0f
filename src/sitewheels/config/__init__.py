"""What users write: site.toml, recipes and requirements."""
