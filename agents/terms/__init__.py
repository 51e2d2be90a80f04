"""What is added to a controller's loss."""
