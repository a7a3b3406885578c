"""The tools that make one dataset from another."""
