"""The controller, the networks that it can hold, and critics.

Importing this registers the built-in networks, and imports no JAX.
"""

from agents.networks import areas, flax_network, rnn

__all__ = ["areas", "flax_network", "rnn"]
