"""Files on disk: the dataset, the settings and stored runs."""
