"""The exact and the scalable solver of a Gaussian process's posterior."""
