"""The installed test suites of SciPy, scikit-learn and array-api-extra, run on shadowarray."""
