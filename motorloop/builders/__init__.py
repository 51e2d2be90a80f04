"""The kinds of task, and what training, evaluation and reports need of each."""
