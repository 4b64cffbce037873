"""Seeing and steering evaluation."""
