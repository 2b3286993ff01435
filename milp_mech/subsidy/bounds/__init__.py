"""The ways to bound a group's figures over a box of offers."""
