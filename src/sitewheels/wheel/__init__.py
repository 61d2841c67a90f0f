"""Reading and writing wheels and their records, and deciding whether a wheel fits a platform."""
