"""`heptare watch`: a short campaign again and again, and each node against its past and kind."""
