"""`make benchmark`: each speed target beside the first release, or beside its floor."""
