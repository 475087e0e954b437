"""Read models and followers of the log. They neither write to it nor check permissions."""
