"""Strategic risk minimisation: the linear classifier with the fewest errors after people respond to it."""
