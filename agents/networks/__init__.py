"""The controller, the networks that it can hold, and critics."""
