"""The chair's path once the blocks are published: forms, rankings, and adjusted scores."""
