"""Train recurrent controllers to move muscle-driven bodies along recorded movements."""
