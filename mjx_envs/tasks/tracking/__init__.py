"""The task of following movements with a MuJoCo body."""
