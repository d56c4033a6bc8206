"""The user's own tables, texts, tagged sentences and images."""
