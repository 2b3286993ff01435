"""Section 7 of Jin, Zhang, Khalili, Naghizadeh and Liu, redone on the bundled FICO curves."""
