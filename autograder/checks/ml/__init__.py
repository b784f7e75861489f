"""All that knows machine learning: its losses, splits and scores. The rest knows none of them."""
