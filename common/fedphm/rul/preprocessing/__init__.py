"""From readings to z-scores, with statistics pooled over nodes."""
