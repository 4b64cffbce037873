"""What every call shares: checks, operands, promotion, `out=`, library calls and imports of memory."""
