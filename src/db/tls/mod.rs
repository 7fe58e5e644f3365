//! TLS for any engine, accepting the certificates that the engines' own clients accept.

mod verify;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, ProtocolVersion, StreamOwned};
use x509_cert::der::Decode;

use self::verify::Verifier;
use crate::error::{Doing, Error, Result};

/// How far the server's certificate is checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Check {
    #[default]
    Nothing,
    /// A trusted authority signed it.
    Authority,
    /// That, and it names the host.
    Name,
}

/// What a connection string says about TLS. The caller has checked that it may name files.
#[derive(Debug, Clone, Default)]
pub struct Tls {
    pub check: Check,
    /// Files of trusted certificates. With none, the system's are trusted.
    pub authorities: Vec<PathBuf>,
    /// Files of revocation lists.
    pub revocations: Vec<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Empty for both 1.2 and 1.3.
    pub versions: Vec<ProtocolVersion>,
}

impl Tls {
    /// Reads the files. Call it only once a server has agreed to TLS, and keep the result.
    pub fn config(&self) -> Result<ClientConfig> {
        #[expect(deprecated, reason = "only for its lack of post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut verifier = Verifier::new(self.check, provider.signature_verification_algorithms);
        if self.check != Check::Nothing {
            if self.authorities.is_empty() {
                verifier.trust_system()?;
            }
            for path in &self.authorities {
                verifier.trust(read_all(path, "certificate")?);
            }
            for path in &self.revocations {
                for list in read_all::<CertificateRevocationListDer<'_>>(path, "revocation list")? {
                    verifier.revoke(&list).doing(|| format!("reading {}", path.display()))?;
                }
            }
        }
        let versions = rustls::ALL_VERSIONS.iter().copied();
        let versions: Vec<_> =
            versions.filter(|known| self.versions.is_empty() || self.versions.contains(&known.version)).collect();
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions);
        let builder = builder.map_err(failed)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let signer = provider.key_provider.load_private_key(read_key(key)?);
                let signer = signer.map_err(failed).doing(|| format!("reading {}", key.display()))?;
                // Unlike `with_client_auth_cert`, this takes a version 1 certificate.
                let identity = CertifiedKey::new(read_all(certificate, "certificate")?, signer);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        };
        // Database servers do not resume sessions.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(config)
    }
}

/// Does the handshake. `host` is the name that the user gave, even if `stream` goes through a tunnel.
pub fn connect<S: Read + Write>(
    config: Arc<ClientConfig>,
    host: &str,
    mut stream: S,
) -> Result<StreamOwned<ClientConnection, S>> {
    let name = ServerName::try_from(host.to_owned());
    let name = name.map_err(|_| Error::usage(format!("`{host}` is not a name that TLS can use")))?;
    let mut connection = ClientConnection::new(config, name).map_err(failed)?;
    // Whole messages are written at once, however large.
    connection.set_buffer_limit(None);
    while connection.is_handshaking() {
        connection.complete_io(&mut stream).map_err(|error| match error.downcast::<rustls::Error>() {
            Ok(rustls::Error::General(reason)) => Error::failed(reason),
            Ok(error) => failed(error).doing("starting TLS"),
            Err(error) => Error::from(error).doing("starting TLS"),
        })?;
    }
    Ok(StreamOwned::new(connection, stream))
}

/// The hash of the server's certificate that ties a login to this connection: RFC 5929's `tls-server-end-point`.
pub fn end_point(connection: &ClientConnection) -> Option<Vec<u8>> {
    use ring::digest::{SHA256, SHA384, SHA512, digest};
    let der = connection.peer_certificates()?.first()?;
    let algorithm = match &*x509_cert::Certificate::from_der(der).ok()?.signature_algorithm().oid.to_string() {
        // RSA with MD5, SHA-1 and SHA-256, then ECDSA with SHA-1 and SHA-256.
        "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.113549.1.1.11" => &SHA256,
        "1.2.840.10045.4.1" | "1.2.840.10045.4.3.2" => &SHA256,
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => &SHA384,
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => &SHA512,
        _ => return None,
    };
    Some(digest(algorithm, der).as_ref().to_vec())
}

fn failed(error: impl ToString) -> Error {
    Error::failed(error.to_string())
}

/// Far more than any bundle of certificates, and a stop to reading a device.
const MOST_BYTES: u64 = 64 << 20;

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| Error::usage(format!("cannot read {}: {error}", path.display())))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
}

fn read_all<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>> {
    let items = T::pem_slice_iter(&read(path)?).collect::<Result<Vec<T>, _>>().ok().filter(|items| !items.is_empty());
    items.ok_or_else(|| Error::usage(format!("{} holds no {what} in PEM form", path.display())))
}

/// A key in PEM form, or in DER form as JDBC drivers want it.
fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let bytes = read(path)?;
    PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| PrivateKeyDer::try_from(bytes).ok()).ok_or_else(|| {
        Error::usage(format!("{} holds no private key, or an encrypted one", path.display()))
            .with_hint("`openssl pkey -in FILE` decrypts a key")
    })
}

/// The kind of certificate that the rest of this module passes around.
type Der = CertificateDer<'static>;
