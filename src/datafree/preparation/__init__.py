"""From a study to a `Problem`: checks, the nominal fit, a surrogate if needed, and a pilot run."""
