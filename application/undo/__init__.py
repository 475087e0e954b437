"""Plans that revert changes or restore a past configuration."""
