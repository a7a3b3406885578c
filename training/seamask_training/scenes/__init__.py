"""The scenes that training makes from photos."""
