"""SOLOv2 with GALA: each cell of a grid names a class and writes the kernel that draws its object's mask."""
