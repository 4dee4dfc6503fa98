"""OpenTelemetry spans, in each of the conventions that agents' libraries write."""
