//! Certificates made with `openssl`, the way that the databases' manuals make them.

use std::process::Command;

use tempfile::TempDir;

use super::server::succeed;

/// A folder of `NAME.crt` and `NAME.key`.
pub struct Certificates(TempDir);

impl Certificates {
    /// Starts with one authority, `root`.
    pub fn new() -> Self {
        let certificates = Self(TempDir::new().unwrap());
        certificates.self_signed("root", "Test authority");
        certificates
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn openssl(&self, arguments: &str) {
        succeed(Command::new("openssl").current_dir(self.0.path()).args(arguments.split(' ')));
    }

    fn request(&self, name: &str, common_name: &str, more: &str) {
        let (key, subject) = ("-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes", common_name.replace(' ', "_"));
        self.openssl(&format!("req -new {key} -keyout {name}.key -subj /CN={subject} {more}"));
    }

    /// It is marked as an authority, and has only a common name.
    pub fn self_signed(&self, name: &str, common_name: &str) {
        self.request(name, common_name, &format!("-x509 -days 2 -out {name}.crt"));
    }

    /// With no `extensions`, OpenSSL before 3.2 makes it version 1.
    pub fn signed(&self, name: &str, common_name: &str, issuer: &str, extensions: &str) {
        self.request(name, common_name, &format!("-out {name}.csr"));
        std::fs::write(self.path("extensions"), extensions).unwrap();
        let more = if extensions.is_empty() { "" } else { " -extfile extensions" };
        let signer = format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial");
        self.openssl(&format!("x509 -req -in {name}.csr -days 2 {signer} -out {name}.crt{more}"));
    }

    /// Writes `root.crl`, which lists this certificate.
    pub fn revoke(&self, name: &str) {
        std::fs::write(self.path("index"), "").unwrap();
        std::fs::write(self.path("ca.cnf"), "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
            .unwrap();
        let authority = "ca -config ca.cnf -cert root.crt -keyfile root.key";
        self.openssl(&format!("{authority} -revoke {name}.crt"));
        self.openssl(&format!("{authority} -gencrl -crldays 2 -out root.crl"));
    }
}
