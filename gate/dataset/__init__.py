"""What users keep in their repository: cases, labels and settings."""
