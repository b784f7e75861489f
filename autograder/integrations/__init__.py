"""nbgrader, learning management systems and Gradescope."""
