"""Generates `docs/reference/` and the configs' JSON Schema from the code: `python -m docgen`."""
