"""The ways in from other programs: nbgrader's commands and buttons, and Gradescope."""
