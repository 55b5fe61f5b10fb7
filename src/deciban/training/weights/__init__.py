"""Token weights, fitted to the out-of-fold log loss."""
