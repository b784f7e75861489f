"""Makes nbgrader's commands and the formgrader's buttons call our workflow."""
