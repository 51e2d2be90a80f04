"""From a config to its body, trials, environment and learner."""
