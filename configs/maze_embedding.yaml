# The actuator maze with 4,096 actions, chosen among through embeddings learned from their effects.
task:
  name: maze
learner:
  name: actor_critic
