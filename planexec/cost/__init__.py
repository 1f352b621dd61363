"""Prices, and forecasts made from them."""
