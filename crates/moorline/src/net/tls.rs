//! TLS: the platform's validation, then the entry's key pins.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use moorline_core::policy::RemoteBinding;
use moorline_core::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::dial::Stream;
use super::errors::root_cause;
use crate::task::blocking;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);

/// Who is at the other end. The key pins and the client certificate are for the server alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Peer {
    Server,
    Other,
}

/// The TLS settings of one session. They load on first use, since reading the roots takes time.
pub(super) struct Tls {
    binding: RemoteBinding,
    server: OnceCell<TlsConnector>,
    other: OnceCell<TlsConnector>,
}

impl Tls {
    pub fn new(binding: RemoteBinding) -> Self {
        Self { binding, server: OnceCell::new(), other: OnceCell::new() }
    }

    pub async fn load(&self, peer: Peer) -> Result<&TlsConnector> {
        let cell = if peer == Peer::Server { &self.server } else { &self.other };
        cell.get_or_try_init(|| async {
            let mut binding = self.binding.clone();
            if peer == Peer::Other {
                (binding.client_cert, binding.pin_spki) = (None, Vec::new());
            }
            blocking(|| configure(binding)).await
        })
        .await
    }

    /// Shakes hands over `stream` with a peer that must prove to be `host`.
    pub async fn secure(&self, stream: Stream, host: &str, peer: Peer) -> Result<Stream> {
        let name = ServerName::try_from(host.to_owned()).map_err(|_| {
            Error::Configuration(format!("{host} is not a name that a certificate can have."))
        })?;
        let handshake =
            timeout(HANDSHAKE_TIMEOUT, self.load(peer).await?.connect(name, stream)).await;
        let error = match handshake.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(stream) => return Ok(Box::new(stream)),
            Err(error) => error,
        };
        let why = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                "no trusted authority issued it. For a private authority, give the entry `ca_file` or set SSL_CERT_FILE"
                    .to_owned()
            }
            Some(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
                if is_authority(cause) =>
            {
                "it is self-signed. To trust it, name it in the entry's `ca_file`".to_owned()
            }
            Some(rustls::Error::InvalidCertificate(CertificateError::Other(cause))) => {
                root_cause(cause)
            }
            Some(rustls::Error::InvalidCertificate(cause)) => {
                moorline_core::text::excerpt(&cause.to_string(), 300)
            }
            _ => {
                return Err(Error::Connection(format!(
                    "the TLS handshake with {host} failed: {}.",
                    root_cause(&error)
                )));
            }
        };
        Err(Error::TransportSpoofing(format!(
            "the certificate of {host} is refused: {why}. Nothing was sent there."
        )))
    }
}

fn configure(binding: RemoteBinding) -> Result<TlsConnector> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut trusted = binding
        .ca_file
        .as_deref()
        .map(|path| certificates("ca_file", path))
        .transpose()?
        .unwrap_or_default();
    trusted.extend(node_extra_roots());
    let no_roots = |error| {
        Error::Configuration(format!(
            "cannot load the certificate authorities: {error}. Check `ca_file` and SSL_CERT_FILE."
        ))
    };
    let platform =
        rustls_platform_verifier::Verifier::new_with_extra_roots(trusted.clone(), provider.clone())
            .map_err(no_roots)?;
    // The platform reads this file too, but would not take a certificate in it for a server's own.
    let bundle = std::env::var_os("SSL_CERT_FILE");
    trusted
        .extend(bundle.and_then(|path| certificates("", path.as_ref()).ok()).unwrap_or_default());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(no_roots)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier {
            platform,
            trusted,
            pins: binding.pin_spki,
        }));
    let mut config = match &binding.client_cert {
        None => builder.with_no_client_auth(),
        Some((chain, key_path)) => {
            let key =
                PrivateKeyDer::from_pem_slice(&pem("client_key", key_path)?).map_err(|_| {
                    unusable("client_key", key_path, "it holds no unencrypted private key in PEM")
                })?;
            builder.with_client_auth_cert(certificates("client_cert", chain)?, key).map_err(
                |error| {
                    unusable(
                        "client_key",
                        key_path,
                        format!("it does not fit `client_cert` ({error})"),
                    )
                },
            )?
        }
    };
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// The authorities that a host written for Node would trust besides the system's. As in Node, a file
/// or certificate that cannot be read adds none.
fn node_extra_roots() -> Vec<CertificateDer<'static>> {
    let Some(path) = std::env::var_os("NODE_EXTRA_CA_CERTS") else { return Vec::new() };
    let mut roots = certificates("NODE_EXTRA_CA_CERTS", path.as_ref()).unwrap_or_default();
    roots.retain(|root| webpki::anchor_from_trusted_cert(root).is_ok());
    roots
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(&pem(key, path)?)
        .collect::<std::result::Result<Vec<_>, _>>();
    found
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or_else(|| unusable(key, path, "it holds no certificate in PEM"))
}

fn pem(key: &str, path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).map_err(|error| unusable(key, path, error))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn unusable(key: &str, path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Configuration(format!("cannot use {} as `{key}`: {why}.", path.display()))
}

/// Whether the server showed an authority's certificate as its own, as `openssl req -x509` makes it.
fn is_authority(error: &OtherError) -> bool {
    matches!(error.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

#[derive(Debug)]
struct Verifier {
    platform: rustls_platform_verifier::Verifier,
    /// The certificates of `ca_file`, NODE_EXTRA_CA_CERTS and SSL_CERT_FILE.
    trusted: Vec<CertificateDer<'static>>,
    pins: Vec<[u8; 32]>,
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        match self.platform.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Ok(_) => {}
            // This very certificate is trusted. Its dates are checked before this error arises.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(cause)))
                if is_authority(&cause) && self.trusted.contains(certificate) =>
            {
                rustls::client::verify_server_name(
                    &ParsedCertificate::try_from(certificate)?,
                    name,
                )?;
            }
            Err(error) => return Err(error),
        }
        if !self.pins.is_empty() {
            let seen: [u8; 32] =
                Sha256::digest(ParsedCertificate::try_from(certificate)?.subject_public_key_info())
                    .into();
            if !self.pins.contains(&seen) {
                let why = format!(
                    "its key is sha256/{}, which `pin_spki` does not list. Add it if the server's owner confirms it",
                    BASE64_STANDARD.encode(seen)
                );
                return Err(CertificateError::Other(OtherError(Arc::new(std::io::Error::other(
                    why,
                ))))
                .into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        self.platform.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        self.platform.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.platform.supported_verify_schemes()
    }
}
