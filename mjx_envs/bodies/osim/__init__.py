"""OpenSim's models. `reading`, `importing` and `editing` work without the `opensim` package."""
