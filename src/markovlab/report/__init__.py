"""Report pages and their wording."""
