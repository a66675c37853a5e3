"""How a node verifies the server. `fedphm init` proves a certificate with the same rules."""

import ssl


def trusting(authority: str | None) -> ssl.SSLContext:
    """`authority` is PEM text, or None for the system's authorities."""
    context = ssl.create_default_context(cadata=authority)
    # Python's strict default refuses many a company's own certificates.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
