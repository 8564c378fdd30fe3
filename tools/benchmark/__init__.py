"""Times Kiln beside its peers. docs/performance.md describes the method."""
