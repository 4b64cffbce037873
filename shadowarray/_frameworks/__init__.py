"""Hooks for libraries that do not go through the Array API."""
