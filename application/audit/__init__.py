"""Change traces, history exports, checkpoints and verification of the log."""
