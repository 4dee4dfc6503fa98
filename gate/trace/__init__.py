"""The trace of a run, and the only code that builds one."""
