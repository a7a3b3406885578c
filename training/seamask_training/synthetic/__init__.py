"""Labelled scenes of algae, drawn on real water among things that only look like it."""
