"""`make benchmark`: each speed target beside its floor or a peer."""
