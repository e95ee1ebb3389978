"""From a formula's text to a design, by R's rules."""
