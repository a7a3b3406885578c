"""What runs inside Triton, and the launcher that starts it."""
