"""What a subsidy problem is made of: the instance, piecewise-linear data, offers, figures and objectives."""
