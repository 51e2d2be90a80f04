"""Recurrent soft actor-critic, whose forward model gives it a memory and a bonus."""
