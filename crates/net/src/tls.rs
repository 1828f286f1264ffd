//! The two sides of an opened HTTPS connection: the authority that our own tools trust, and the
//! roots that a real site is checked against.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PublicKeyData,
};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{ClientConfig, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use url::Url;

use super::verifier::Verifier;
use sys::{scratch, setting};

/// Where curl, lynx, Python and Node are told of the certificates to trust.
const TRUST_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// The system's certificates, and those of `SSL_CERT_FILE`.
pub(super) static ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
    let mut roots = rustls_native_certs::load_native_certs().certs;
    // That crate takes the file in place of the system's, where OpenSSL takes both.
    if setting("SSL_CERT_FILE").is_some() && setting("SSL_CERT_DIR").is_none() {
        for folder in openssl_probe::candidate_cert_dirs() {
            roots.extend(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
        }
    }
    roots
});

/// Connects to real sites, and verifies their certificates.
pub(super) static CONNECTOR: LazyLock<TlsConnector> =
    LazyLock::new(|| Arc::new(trusting(ROOTS.clone())).into());

pub(super) fn trusting(certificates: Vec<CertificateDer<'static>>) -> ClientConfig {
    let config = ClientConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().expect("the provider has them");
    let verifier = Arc::new(Verifier::new(certificates));
    config.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()
}

/// A certificate authority that lives as long as this process. Its keys are never written down.
pub(super) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// The key of every site's certificate, so that one hash names them all to Chromium.
    site_key: KeyPair,
    folder: TempDir,
}

impl Authority {
    pub(super) fn create() -> Result<Self> {
        let mut params = params("agent-bench temporary authority", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let authority = Self { issuer, site_key: KeyPair::generate()?, folder: scratch::folder()? };
        std::fs::write(authority.bundle(false), authority.issuer.pem())?;
        std::fs::write(authority.bundle(true), authority.issuer.pem() + &others_trusted())?;
        Ok(authority)
    }

    fn bundle(&self, with_others: bool) -> PathBuf {
        self.folder.path().join(if with_others { "all.pem" } else { "ours.pem" })
    }

    /// The variables that make a program trust this authority. `with_others` is for one that also
    /// meets real sites.
    pub(super) fn variables(&self, with_others: bool) -> [(&'static str, PathBuf); 4] {
        TRUST_VARIABLES.map(|name| (name, self.bundle(with_others)))
    }

    pub(super) fn certificate(&self) -> CertificateDer<'static> {
        self.issuer.der().clone()
    }

    /// Chromium reads no bundle, but takes the hash of a key.
    pub(super) fn chromium_flag(&self) -> String {
        let hash = BASE64_STANDARD.encode(Sha256::digest(self.site_key.subject_public_key_info()));
        format!("--ignore-certificate-errors-spki-list={hash}")
    }

    /// Answers a tool's handshake as this site.
    pub(super) fn acceptor(&self, site: &Url) -> Result<TlsAcceptor> {
        let mut params = params(bare_host(site), vec![bare_host(site).to_owned()])?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        // It would otherwise come from the key, and be the same for all sites.
        params.serial_number = Some(rand::random::<u64>().into());
        let chain = vec![params.signed_by(&self.site_key, &self.issuer)?.into()];
        let key = PrivatePkcs8KeyDer::from(self.site_key.serialize_der());
        let config = ServerConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(Arc::new(config.with_single_cert(chain, key.into())?).into())
    }
}

/// Whether the user has named certificates to trust, which may be sites' own.
pub(super) fn has_users_roots() -> bool {
    setting("SSL_CERT_FILE").is_some()
}

/// Whether this site's own certificate is among the trusted ones. Chromium cannot be told to trust
/// it, so the proxy checks it, and shows every tool a certificate of ours.
pub(super) fn is_trusted_directly(site: &Url) -> bool {
    let is_named = |host| ROOTS.iter().any(|root| super::verifier::is_for(root, &host));
    site.scheme() == "https" && bare_host(site).try_into().is_ok_and(is_named)
}

/// The host, without the brackets of an IPv6 address.
pub(super) fn bare_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// Valid from yesterday, for a year: some clients refuse a certificate that lives longer.
fn params(name: &str, hosts: Vec<String>) -> Result<CertificateParams> {
    let day = |from_today: i64| {
        let time = Timestamp::now() + SignedDuration::from_hours(24 * from_today);
        let date = TimeZone::UTC.to_datetime(time).date();
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, format!("{name:.64}"));
    (params.not_before, params.not_after) = (day(-1), day(365));
    Ok(params)
}

/// All that a tool would trust without us, in PEM.
fn others_trusted() -> String {
    let named = TRUST_VARIABLES.iter().filter_map(|name| setting(name));
    let named = named.flat_map(|file| {
        rustls_native_certs::load_certs_from_paths(Some(Path::new(&file)), None).certs
    });
    let all = ROOTS.iter().cloned().chain(named);
    let all = std::collections::BTreeSet::from_iter(all.map(|der| der.to_vec()));
    pem::encode_many(&Vec::from_iter(all.into_iter().map(|der| pem::Pem::new("CERTIFICATE", der))))
}
