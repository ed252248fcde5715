"""Forecasts of cost, and reports of usage."""
