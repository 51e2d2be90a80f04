"""SAC, TD3 and DDPG, which learn from replay."""
