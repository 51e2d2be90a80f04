"""What a controller is told about its body and its task."""
