"""The designer's side of every search. It knows nothing of how a group's figures are bounded."""
