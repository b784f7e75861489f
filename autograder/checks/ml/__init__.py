"""All that knows a loss of machine learning by name. The rest of the framework knows none."""
