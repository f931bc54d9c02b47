"""What the driving and navigation recipes share."""
