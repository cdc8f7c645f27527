"""The predictor and its forecasts."""
