"""What users call: `fit`, `Model`, `load` and `register`."""
