"""Soft actor-critic with an autoencoder, which learns from images."""
