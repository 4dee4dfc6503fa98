"""Files on disk and in git, whatever they hold."""
