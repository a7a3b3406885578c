"""AlgaeMask: OSA stages with dual attention, SEPC, FCOS boxes, and a mask and a MaskIoU score for each box."""
