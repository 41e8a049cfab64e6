"""Training and evaluating HyperFlow models."""
