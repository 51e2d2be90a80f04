"""Writes runs in OpenSim's formats, without OpenSim."""
