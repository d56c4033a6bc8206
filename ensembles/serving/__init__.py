"""Using a finished run: predicting new examples, and exporting the model."""
