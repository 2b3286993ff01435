"""Problems that change one part of the subsidy game. Each is a family of its own."""
