"""The standard's and the frameworks' suites, run against the namespace."""
