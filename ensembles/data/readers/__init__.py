"""Turning users' files into tables, sentences and images."""
