"""From features to inputs, with statistics pooled over nodes."""
