"""The jobs of the target `hydrogen`, one module a rule."""
