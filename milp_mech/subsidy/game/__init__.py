"""The game, in NumPy alone. It computes best responses, and scores every heuristic and every answer."""
