# The same tools and versions as CI, from the lint session's environment.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: nox -s lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
