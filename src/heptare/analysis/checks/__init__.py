"""What a reader must know beside the figures: warnings, and notes."""
