"""What an author wrote, as data: lessons, source notebooks and their releases."""
