"""OpenSim's models. Only `importing` and `editing` work without the `opensim` package."""
