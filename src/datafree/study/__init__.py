"""What a user brings: the study file and its tables, read and checked."""
