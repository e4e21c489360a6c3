"""The jobs of `datafree rates` and `datafree propagate`, one module a rule."""
