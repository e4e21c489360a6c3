"""A folder for each kind of fit. `fits.kind` says what each must supply."""
