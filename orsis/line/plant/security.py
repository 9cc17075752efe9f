"""The plant link's encryption and login."""

import hmac
import os
import socket
from pathlib import Path

from asyncua import ua
from asyncua.crypto import cert_gen
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.server import Server
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from orsis.files.atomic import replacing
from orsis.files.paths import user_folder
from orsis.line.plant.settings import PlantSettings
from orsis.model.errors import OrsisError

CERTIFICATE_DAYS = 20 * 365
"""A controller is told once to trust it, and a line must not stop on the day that it expires."""

_ENCRYPTED = [
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
]


class _Doorkeeper:
    """Nobody becomes an administrator, whom asyncua would let write the outputs."""

    def __init__(self, user: str | None, password: str) -> None:
        self._user, self._password = user, password

    def get_user(
        self, iserver: object, username: str | None = None, password: str | None = None, certificate: object = None
    ) -> User | None:
        if not self._user:
            return User(UserRole.User)
        known = hmac.compare_digest((password or "").encode(), self._password.encode()) and username == self._user
        # Discovery keeps an unencrypted channel open on every server; only an encrypted one has a client's certificate.
        return User(UserRole.User, username) if known and certificate else None


async def guarded_server(settings: PlantSettings) -> Server:
    """A server that is not yet listening."""
    password = os.environ.get(settings.password_variable, "")
    if settings.user and not password:
        raise OrsisError(f"the plant link needs a password in the environment variable {settings.password_variable}")
    server = Server(user_manager=_Doorkeeper(settings.user, password))  # type: ignore[arg-type]
    uri = f"urn:{socket.gethostname()}:orsis"
    if settings.user:
        given = settings.certificate and settings.private_key and (settings.certificate, settings.private_key)
        uri = await _load_certificate(server, *(given or _own_certificate(uri))) or uri
    server.set_security_policy(_ENCRYPTED if settings.user else [ua.SecurityPolicyType.NoSecurity])
    server.set_identity_tokens([ua.UserNameIdentityToken if settings.user else ua.AnonymousIdentityToken])
    await server.init()
    await server.set_application_uri(uri)
    return server


async def _load_certificate(server: Server, certificate: Path, private_key: Path) -> str | None:
    """Returns the certificate's application URI, which clients require the server to have too."""
    for path, load in ((certificate, server.load_certificate), (private_key, server.load_private_key)):
        try:
            content = path.read_bytes()
            await load(content, format="pem" if b"-----BEGIN" in content else "der")
        except (OSError, ValueError, TypeError) as error:
            cause = getattr(error, "strerror", None) or "it is not PEM or DER, or it has a passphrase"
            raise OrsisError(f"{path}: the plant link cannot use this file: {cause}") from error
    loaded, key = server.iserver.certificate, server.iserver.private_key
    assert loaded and key
    if loaded.public_key() != key.public_key():
        raise OrsisError(f"{private_key}: is not the key of {certificate}")
    names = [part.value for part in loaded.extensions if isinstance(part.value, x509.SubjectAlternativeName)]
    return next((uri for part in names for uri in part.get_values_for_type(x509.UniformResourceIdentifier)), None)


def _own_certificate(uri: str) -> tuple[Path, Path]:
    folder = user_folder() / "plant-link"
    certificate, private_key = folder / "certificate.der", folder / "private-key.pem"
    if not (certificate.exists() and private_key.exists()):
        folder.mkdir(mode=0o700, exist_ok=True)
        key = cert_gen.generate_private_key()
        names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(uri), x509.DNSName(socket.gethostname())]
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        made = cert_gen.generate_self_signed_app_certificate(key, "ORSIS", {}, names, uses, CERTIFICATE_DAYS)
        certificate.unlink(missing_ok=True)
        with replacing(private_key) as file:
            file.write(cert_gen.dump_private_key_as_pem(key))
        private_key.chmod(0o600)
        with replacing(certificate) as file:
            file.write(made.public_bytes(Encoding.DER))
    return certificate, private_key
