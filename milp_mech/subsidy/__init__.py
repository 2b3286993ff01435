"""Subsidies that make real improvement cheaper than gaming (Jin, Zhang, Khalili, Naghizadeh and Liu)."""
