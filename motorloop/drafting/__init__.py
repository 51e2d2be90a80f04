"""Drafts a config from the files in a folder, for `motorloop new`."""
