"""The public functions, each a short sequence of steps from the packages below."""
