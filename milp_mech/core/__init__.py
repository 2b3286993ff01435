"""What every family shares: instances, settings, results, and their words, files and pictures."""
