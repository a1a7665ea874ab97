"""The recursions. They know no family."""
