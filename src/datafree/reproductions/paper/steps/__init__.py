"""The steps of the paper's workflow, apart from the engine's own."""
