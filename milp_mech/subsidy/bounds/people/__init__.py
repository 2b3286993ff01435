"""The bound by person. docs/proof.md gives the argument.

A *way* is a vertex or an edge of the bundles that take one person to the threshold. An *option* is a way
under one rule of payment. Over a box of offers, options that cannot be a best response are struck out, and a
person's figures lie between those of the options that are left. A smaller box starts from that list.
"""
