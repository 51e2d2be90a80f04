"""The config: its schema, and how files and `key=value` overrides become one."""
