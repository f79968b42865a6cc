"""Pure computation: arrays and frames in and out, no I/O and no clock."""
