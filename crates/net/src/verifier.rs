//! Checking a site's certificate as curl does, for which a self-signed one can be trusted too.
//!
//! `openssl req -x509` marks such a certificate as an authority's, and may give the host only as
//! its common name. rustls refuses both, even if the user has named that very certificate.

use bstr::ByteSlice;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// In DER, the identifier of a common name.
const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(trusted: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        Self { trusted, roots, algorithms: default_provider().signature_verification_algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        site: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (parsed, is_trusted) =
            (ParsedCertificate::try_from(site)?, self.trusted.contains(site));
        let all = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, all) {
            // Its dates are checked before this is.
            Err(error) if is_an_authoritys(&error) && is_trusted => {}
            Err(error) if is_an_authoritys(&error) => Err(CertificateError::UnknownIssuer)?,
            other => other?,
        }
        if !(is_trusted && is_for(site, name)) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        site: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, site, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        site: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, site, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether a certificate names this host. Its common name counts only if it has no other.
pub(super) fn is_for(certificate: &CertificateDer, host: &ServerName) -> bool {
    match ParsedCertificate::try_from(certificate).and_then(|it| verify_server_name(&it, host)) {
        Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
            presented,
            ..
        })) => presented.is_empty() && has_common_name(certificate, host),
        verified => verified.is_ok(),
    }
}

fn is_an_authoritys(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
}

/// The identifier is followed by the type of the text, its length, and the text.
fn has_common_name(self_signed: &CertificateDer, host: &ServerName) -> bool {
    self_signed.split_str(COMMON_NAME).skip(1).any(|after| match after {
        [_, length, rest @ ..] => rest
            .get(..usize::from(*length))
            .is_some_and(|name| name.eq_ignore_ascii_case(host.to_str().as_bytes())),
        _ => false,
    })
}
