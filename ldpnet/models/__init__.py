"""Losses and gradients for each record, and the limits that a proof takes from them."""
