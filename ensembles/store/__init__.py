"""What is kept on disk: run folders, caches and downloaded files."""
