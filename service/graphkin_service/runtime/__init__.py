"""All tuning of the process as a whole. Importing a package, or making an app, does none."""
