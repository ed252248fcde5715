"""Works out forecasts and usage."""
