"""Names for contents, the same in every process."""

try:
    # This is hashlib's own, without the milliseconds that hashlib takes to load OpenSSL.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

DIGEST_BYTES = 32


def digest_of(*parts: bytes) -> bytes:
    return blake2b(b"".join(parts), digest_size=DIGEST_BYTES).digest()
