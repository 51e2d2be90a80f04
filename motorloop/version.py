"""The version of Motorloop."""

__version__ = "0.1.0"
