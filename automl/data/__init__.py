"""From files and frames to typed columns, the target and the split plan."""
