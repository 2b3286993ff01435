"""Choosing the weights of the rule, without a mechanism ("strategic") or with one ("optimal")."""
