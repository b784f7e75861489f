"""The zip that Gradescope takes, and the program that it runs there."""
