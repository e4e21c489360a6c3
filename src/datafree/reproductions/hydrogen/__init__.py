"""A case study: what each kind of correlation between rates does to hydrogen in air."""
