"""`AutoSelector`, its entrants and its account of the race."""
