"""One module a rule of `slides.smk`."""
