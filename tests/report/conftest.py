from pictures import quiet_fits_and_closed_figures  # noqa: F401
