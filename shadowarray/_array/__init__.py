"""The array class: operators, methods, pickling and export."""
