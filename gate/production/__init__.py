"""From production runs to new cases: record, flag, cluster, scrub, draft and review."""
