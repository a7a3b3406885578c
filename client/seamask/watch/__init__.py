"""`seamask watch`: cameras in, and JSON lines, events and metrics out."""
