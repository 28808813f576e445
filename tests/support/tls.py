"""Self-signed certificates for servers on loopback."""

from support.processes import run


def make_certificate(folder, name="server"):
    """Returns the paths of a new certificate for 127.0.0.1, and of its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"),
        *("-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"),
        *("-out", certificate, "-keyout", key),
    )
    return certificate, key
