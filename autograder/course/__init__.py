"""Settings, assignments, submissions and students, as data."""
