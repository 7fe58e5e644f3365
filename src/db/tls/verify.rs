//! Checking a server's certificate.
//!
//! rustls follows the web's rules. Databases follow OpenSSL's, and their manuals make certificates that the web's
//! rules forbid: version 1, self-signed and marked as an authority, or with the host only in the common name. Those
//! pass here too, but only under an authority that the user named.

use std::net::IpAddr;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::crl::RevokedCert;
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, Encode, EncodeValue, Tag, Tagged};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::name::Name;
use x509_cert::{Certificate, TbsCertificate};

use super::{Check, Der, failed};
use crate::error::{Error, Result};

const SERVER_AUTH: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1");
/// Authorities between a server and a trusted one.
const LONGEST_CHAIN: usize = 6;

type Verdict<T> = Result<T, rustls::Error>;

#[derive(Debug)]
pub struct Verifier {
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
    roots: RootCertStore,
    /// The roots that the user named.
    named: Vec<Certificate>,
    /// By issuer.
    revoked: Vec<(Name, Vec<RevokedCert>)>,
}

impl Verifier {
    pub fn new(check: Check, algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { check, algorithms, roots: RootCertStore::empty(), named: Vec::new(), revoked: Vec::new() }
    }

    pub fn trust_system(&mut self) -> Result<()> {
        match self.roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs) {
            (0, _) => Err(Error::failed("this system has no trusted certificates")
                .with_hint("install them (Debian, Ubuntu: apt install ca-certificates), or name a file of them")),
            _ => Ok(()),
        }
    }

    pub fn trust(&mut self, certificates: Vec<Der>) {
        self.named.extend(certificates.iter().filter_map(|der| Certificate::from_der(der).ok()));
        self.roots.add_parsable_certificates(certificates);
    }

    /// The list is the user's own file, so its signature is not checked.
    pub fn revoke(&mut self, list: &[u8]) -> Result<()> {
        // Read field by field, as the library's own type refuses version 1, which `openssl ca` makes by default.
        let parts = Vec::<AnyRef<'_>>::from_der(list).map_err(failed)?;
        let fields: Vec<AnyRef<'_>> = parts.first().map_or(Ok(Vec::new()), |body| body.decode_as()).map_err(failed)?;
        let mut sequences = fields.iter().filter(|field| field.tag() == Tag::Sequence).skip(1);
        let issuer = sequences.next().ok_or_else(|| failed("it names no issuer"))?.decode_as().map_err(failed)?;
        let entries = sequences.next().map_or(Ok(Vec::new()), |entries| entries.decode_as()).map_err(failed)?;
        self.revoked.push((issuer, entries));
        Ok(())
    }

    fn is_revoked(&self, certificate: &Certificate) -> bool {
        let own = certificate.tbs_certificate();
        let lists = self.revoked.iter().filter(|(issuer, _)| issuer == own.issuer());
        lists.flat_map(|(_, entries)| entries).any(|entry| entry.serial_number == *own.serial_number())
    }

    /// Whether a named root is the certificate itself, or is reached from it through `offered` authorities.
    fn is_under_named(&self, leaf: &Certificate, offered: &[Certificate], now: Duration) -> bool {
        let purposes = leaf.tbs_certificate().get_extension::<ExtendedKeyUsage>();
        if !purposes.is_ok_and(|found| found.is_none_or(|(_, purposes)| purposes.0.contains(&SERVER_AUTH))) {
            return false;
        }
        let mut current = leaf;
        for below in 0..=LONGEST_CHAIN {
            if !is_understood(current.tbs_certificate()) || !is_current(current, now) {
                return false;
            }
            if self.named.contains(current) {
                return true;
            }
            let roots = self.named.iter().map(|root| (root, true));
            let mut candidates = roots.chain(offered.iter().map(|other| (other, false)));
            let issuer = candidates.find(|(issuer, is_root)| {
                is_current(issuer, now)
                    && may_issue(issuer.tbs_certificate(), *is_root, below)
                    && self.issued(issuer.tbs_certificate(), current)
            });
            let Some((issuer, _)) = issuer else { return false };
            current = issuer;
        }
        false
    }

    fn issued(&self, issuer: &TbsCertificate, certificate: &Certificate) -> bool {
        let (own, kind) = (certificate.tbs_certificate(), value_of(certificate.signature_algorithm()));
        let fitting = self.algorithms.all.iter().copied().filter(|known| *known.signature_alg_id() == *kind);
        issuer.subject() == own.issuer()
            && own.to_der().is_ok_and(|signed| is_signed(fitting, issuer, &signed, certificate.signature().raw_bytes()))
    }

    /// Checks that the server holds its certificate's key. rustls's own check refuses version 1 certificates.
    fn holds_key(
        &self,
        message: &[u8],
        der: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let fitting = schemes.flat_map(|(_, algorithms)| algorithms.iter().copied());
        let is_valid = is_signed(fitting, parse(der)?.tbs_certificate(), message, signed.signature());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if self.check == Check::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let refuse = |why: &str| Err(rustls::Error::General(format!("the server's certificate {why}")));
        let (leaf, time) = (parse(der)?, Duration::from_secs(now.as_secs()));
        let offered = others.iter().map(|der| parse(der)).collect::<Verdict<Vec<_>>>()?;
        if !is_current(&leaf, time) {
            let validity = leaf.tbs_certificate().validity();
            return refuse(&format!("is valid only from {} to {}", validity.not_before, validity.not_after));
        }
        let by_the_web = ParsedCertificate::try_from(der).and_then(|leaf| {
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &leaf,
                &self.roots,
                others,
                now,
                self.algorithms.all,
            )
        });
        if by_the_web.is_err() && !self.is_under_named(&leaf, &offered, time) {
            let issuer = leaf.tbs_certificate().issuer();
            return refuse(&format!(
                "is not trusted: no valid chain leads from its issuer, {issuer}, to a trusted one"
            ));
        }
        if offered.iter().chain([&leaf]).any(|certificate| self.is_revoked(certificate)) {
            return refuse("has been revoked");
        }
        if self.check == Check::Name {
            // rustls holds only alternative names to an authority's name constraints.
            let is_constrained =
                |other: &Certificate| other.tbs_certificate().get_extension::<NameConstraints>() != Ok(None);
            let is_lenient = !self.named.is_empty() && !self.named.iter().chain(&offered).any(is_constrained);
            let (host, names) = (host.to_str(), names(leaf.tbs_certificate(), host, is_lenient));
            if !names.iter().any(|name| covers(name, &host)) {
                let names = if names.is_empty() { "no host".to_owned() } else { names.join(", ") };
                return refuse(&format!("is for {names}, not for {host}"));
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.holds_key(message, der, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let key = parse(der)?.tbs_certificate().subject_public_key_info().to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &[u8]) -> Verdict<Certificate> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

/// An algorithm's identifier as rustls spells it: without its tag and length.
fn value_of(identifier: &impl EncodeValue) -> Vec<u8> {
    let mut buffer = [0; 256];
    let mut writer = x509_cert::der::SliceWriter::new(&mut buffer);
    identifier.encode_value(&mut writer).and_then(|()| writer.finish()).map(<[u8]>::to_vec).unwrap_or_default()
}

fn is_signed(
    mut algorithms: impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm>,
    signer: &TbsCertificate,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer.subject_public_key_info();
    let kind = value_of(&key.algorithm);
    algorithms.any(|algorithm| {
        *algorithm.public_key_alg_id() == *kind
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

fn is_current(certificate: &Certificate, now: Duration) -> bool {
    let validity = certificate.tbs_certificate().validity();
    (validity.not_before.to_unix_duration()..=validity.not_after.to_unix_duration()).contains(&now)
}

/// Whether it has no restriction that [`Verifier::is_under_named`] would overlook.
fn is_understood(certificate: &TbsCertificate) -> bool {
    let known = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    certificate.extensions().into_iter().flatten().all(|extension| {
        known.contains(&extension.extn_id) || !(extension.critical || extension.extn_id == NameConstraints::OID)
    })
}

/// Whether it may sign certificates, with this many authorities `below` it.
fn may_issue(issuer: &TbsCertificate, is_root: bool, below: usize) -> bool {
    let is_authority = match issuer.get_extension::<BasicConstraints>() {
        Ok(Some((_, limits))) => limits.ca && limits.path_len_constraint.is_none_or(|most| below <= most.into()),
        Ok(None) => is_root && issuer.issuer() == issuer.subject(),
        Err(_) => false,
    };
    let usage = issuer.get_extension::<KeyUsage>();
    is_authority && usage.is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
}

/// Its alternative names, and with `is_lenient` its common name if none of those is of the host's kind.
fn names(certificate: &TbsCertificate, host: &ServerName<'_>, is_lenient: bool) -> Vec<String> {
    let alternatives = certificate.get_extension::<SubjectAltName>().ok().flatten().map(|(_, names)| names.0);
    let (mut domains, mut addresses) = (Vec::new(), Vec::new());
    for name in alternatives.into_iter().flatten() {
        match name {
            GeneralName::DnsName(name) => domains.push(name.to_string()),
            GeneralName::IpAddress(bytes) => {
                let (v4, v6) = (<[u8; 4]>::try_from(bytes.as_bytes()), <[u8; 16]>::try_from(bytes.as_bytes()));
                addresses.extend(v4.map(IpAddr::from).or(v6.map(IpAddr::from)).map(|address| address.to_string()));
            }
            _ => {}
        }
    }
    let own_kind = if matches!(host, ServerName::IpAddress(_)) { &addresses } else { &domains };
    let common = certificate.subject().common_name().ok().flatten().filter(|_| is_lenient && own_kind.is_empty());
    domains.into_iter().chain(addresses).chain(common.map(|name| name.value().into_owned())).collect()
}

/// A leading `*` stands for one label of a domain name.
fn covers(name: &str, host: &str) -> bool {
    let host = host.trim_end_matches('.');
    match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((domain, (_, rest))) => host.parse::<IpAddr>().is_err() && domain.eq_ignore_ascii_case(rest),
        None => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_star_covers_one_label() {
        assert!(covers("*.db.example", "A.db.example") && covers("db.example", "db.example."));
        assert!(!covers("*.db.example", "a.b.db.example") && !covers("*.db.example", "db.example"));
        assert!(!covers("*.0.0.1", "127.0.0.1"));
    }
}
