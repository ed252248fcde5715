"""Extends `Pactive.runs` with `report`, `watch`, `reply` and `open`."""
