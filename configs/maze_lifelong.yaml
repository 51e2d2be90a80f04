# The actuator maze with 256 actions, of which a fifth arrives every 100,000 steps.
task:
  name: maze
  actuators: 8
  arrivals: 5
learner:
  name: lifelong_actor_critic
train:
  max_steps: 500_000
