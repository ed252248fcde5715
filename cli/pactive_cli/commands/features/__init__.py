"""The commands of the optional features, one module for each."""
