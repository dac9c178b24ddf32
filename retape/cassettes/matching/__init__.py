"""What makes two requests the same, and how they differ when they are not."""
