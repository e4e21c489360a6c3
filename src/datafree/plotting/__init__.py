"""What all figures have in common: their style, and the drawing of a band."""
