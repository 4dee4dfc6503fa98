"""The first steps: `gate demo` and `gate init`."""
