"""The one scoring path, and the judge folder."""
