"""Pure values that describe where a wheel runs. No other package takes a tag or a version string apart."""
