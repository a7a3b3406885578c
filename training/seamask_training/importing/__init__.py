"""`seamask dataset import`: label files as other tools save them, read into a dataset."""
