"""The bound by cutoffs: it encloses each group's figures over boxes of offers in classification.

docs/proof.md gives the argument and defines its words. `subsidy/proof/` is the designer's side. In reading
order:

    patterns     the sequences of responses that an offer can bring about in one market
    regimes      one pattern for each market that shares an offer
    blocks       one offer, its groups, its coordinates and its first boxes
    bins         a population merged at whatever detail a cell needs
    forms        cutoffs and the effects of moves, as affine forms over boxes
    likelihood   the likelihood of such a form, with its knots and steps
    jumps        what a moving cutoff adds to an integral
    ties         the most that advice can add for indifferent agents
    integrals    a group's figures, from all of the above
    cells        how cells and their linear rows are stored
    conditions   what an offer must meet to belong to its cell
    extents      interval bounds, for boxes too wide for forms
    enclosure    fills in a cell's figures and rows
    pricing      the most that each cell is worth at given prices
    splitting    branching, on the largest source of error
    cell_model   the MILP that picks a point in the leading cells
    primal       the primal heuristic, which turns that point into a mechanism
    bounding     all of this, as `subsidy/proof/` sees it
"""
