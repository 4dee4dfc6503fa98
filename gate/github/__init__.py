"""The event, the pull request comment and the job's token."""
