"""Shows rollouts with MuJoCo's own renderer, which needs OpenGL."""
