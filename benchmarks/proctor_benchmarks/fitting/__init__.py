"""Fitting the weights that Proctor ships: of the classifier, the ranking and the judge."""
