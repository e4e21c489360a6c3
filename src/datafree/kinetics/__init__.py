"""Chemical kinetics: mechanisms, published rates, and bands on what they predict."""
