"""What the business means: definitions and vocabularies."""
