"""What a student handed in, and the result of grading it, as data."""
