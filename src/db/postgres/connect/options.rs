//! What the parameters mean, with libpq's defaults.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustls::ProtocolVersion;

use super::parameters::Parameters;
use crate::db::postgres::quote;
use crate::db::socket::{Address, Timeouts};
use crate::db::tls::{Check, Tls};
use crate::error::{Error, Result};
use crate::machine::Machine;

/// Where packages put the server's socket.
const SOCKET_FOLDERS: &[&str] = &["/var/run/postgresql", "/tmp"];
const METHODS: &[&str] = &["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];

pub struct Host {
    /// What the certificate and the password file call it.
    pub name: String,
    pub port: u16,
    pub address: Address,
}

pub struct Options {
    pub hosts: Vec<Host>,
    pub user: String,
    pub database: String,
    pub password: Option<String>,
    pub password_file: Option<PathBuf>,
    /// The rest of the startup message.
    pub startup: Vec<(&'static str, String)>,
    pub timeouts: Timeouts,
    /// `target_session_attrs`.
    pub wanted: &'static str,
    /// The ways of logging in that the server may ask for.
    pub methods: Vec<&'static str>,
    pub channel_binding: &'static str,
    /// Whether each attempt uses TLS.
    pub attempts: &'static [bool],
    /// TLS starts without asking the server first.
    pub direct_tls: bool,
    pub sends_host_name: bool,
    pub tls: Tls,
}

impl Options {
    /// A `remote` server is behind a jump host, where this machine's sockets mean nothing.
    pub fn new(given: &Parameters, machine: &Machine, remote: bool) -> Result<Self> {
        if given.choice("gssencmode", &["prefer", "disable", "allow", "require"])? == "require" {
            return Err(Error::usage("gssencmode=require is not supported").with_hint("use sslmode=verify-full"));
        }
        if given.get("requirepeer").is_some() {
            return Err(Error::usage("requirepeer is not supported"));
        }
        let user = match given.get("user") {
            Some(user) => user.to_owned(),
            None => machine.allow("a connection with no user").and_then(|()| {
                whoami::username().map_err(|_| Error::usage("the connection names no user, and this process has none"))
            })?,
        };
        let (attempts, tls) = tls(given, machine)?;
        let direct_tls = given.choice("sslnegotiation", &["postgres", "direct"])? == "direct";
        if direct_tls && attempts != [true] {
            return Err(Error::usage("sslnegotiation=direct needs an sslmode of require or stronger"));
        }
        Ok(Self {
            hosts: hosts(given, machine, remote)?,
            database: given.get("dbname").unwrap_or(&user).to_owned(),
            user,
            password: given.get("password").map(str::to_owned),
            password_file: file(given, "passfile", ".pgpass", machine)?,
            startup: startup(given, machine),
            timeouts: timeouts(given)?,
            wanted: given.choice(
                "target_session_attrs",
                &["any", "read-write", "read-only", "primary", "standby", "prefer-standby"],
            )?,
            methods: methods(given)?,
            channel_binding: given.choice("channel_binding", &["prefer", "disable", "require"])?,
            attempts,
            direct_tls,
            sends_host_name: given.choice("sslsni", &["1", "0"])? == "1",
            tls,
        })
    }
}

/// The file that a parameter names, or else the usual one if it is there.
fn file(given: &Parameters, key: &str, usual: &str, machine: &Machine) -> Result<Option<PathBuf>> {
    match given.get(key) {
        Some(path) => machine.allow_file(key, path).map(|()| Some(path.into())),
        None => Ok(machine.home_file(usual)),
    }
}

fn hosts(given: &Parameters, machine: &Machine, remote: bool) -> Result<Vec<Host>> {
    let (names, numbers, ports) = (given.list("host"), given.list("hostaddr"), given.list("port"));
    let count = names.len().max(numbers.len()).max(1);
    if [names.len(), numbers.len()].iter().any(|len| ![0, count].contains(len)) || ![0, 1, count].contains(&ports.len())
    {
        return Err(Error::usage("the connection's lists of host, hostaddr and port differ in length"));
    }
    let host = |index: usize| {
        let [name, number] = [&names, &numbers].map(|list| list.get(index).copied().filter(|item| !item.is_empty()));
        let port = ports.get(index).or(ports.first()).filter(|port| !port.is_empty());
        let port = port.map_or(Some(5432), |port| port.parse().ok()).filter(|&port| port > 0);
        let port: u16 = port.ok_or_else(|| Error::usage("the connection's port is not a number from 1 to 65535"))?;
        let socket = |folder: &str| Path::new(folder).join(format!(".s.PGSQL.{port}"));
        let address = match number.or(name) {
            Some(folder) if folder.starts_with('/') => Address::Unix(socket(folder)),
            Some(name) if name.starts_with('@') => Address::Unix(socket(&name.replacen('@', "\0", 1))),
            Some(host) => Address::Tcp(host.into(), port),
            None => {
                machine.allow("a connection with no host")?;
                let usual = SOCKET_FOLDERS.iter().map(|folder| socket(folder)).find(|path| !remote && path.exists());
                usual.map_or_else(|| Address::Tcp("localhost".into(), port), Address::Unix)
            }
        };
        if matches!(address, Address::Unix(_)) {
            machine.allow("a socket")?;
        }
        let name = name.or(number).filter(|name| !SOCKET_FOLDERS.contains(name)).unwrap_or("localhost");
        Ok(Host { name: name.into(), port, address })
    };
    let mut hosts = (0..count).map(host).collect::<Result<Vec<_>>>()?;
    if given.choice("load_balance_hosts", &["disable", "random"])? == "random" {
        let random = RandomState::new();
        hosts.sort_by_key(|host| random.hash_one((&host.name, host.port)));
    }
    Ok(hosts)
}

fn startup(given: &Parameters, machine: &Machine) -> Vec<(&'static str, String)> {
    let name = given.get("application_name").or(given.get("fallback_application_name")).unwrap_or("offcut");
    let as_written = |name: &str| if name.starts_with('$') { quote(name) } else { name.to_owned() };
    let path = given.list("currentSchema").into_iter().map(as_written).collect::<Vec<_>>().join(",");
    let settings = [
        ("application_name", Some(name.to_owned())),
        ("client_encoding", Some("UTF8".to_owned())),
        ("options", given.get("options").map(str::to_owned)),
        ("search_path", Some(path).filter(|path| !path.is_empty())),
        ("timezone", machine.variable("PGTZ")),
        ("datestyle", machine.variable("PGDATESTYLE")),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn timeouts(given: &Parameters) -> Result<Timeouts> {
    let usual = Timeouts::default();
    let positive =
        |key| Ok::<_, Error>(given.number::<i32>(key)?.map(|number| u32::try_from(number).ok().filter(|&n| n > 0)));
    let seconds = |number: u32| Duration::from_secs(number.into());
    let (idle, interval) = (positive("keepalives_idle")?.flatten(), positive("keepalives_interval")?.flatten());
    let (probes, is_on) = (positive("keepalives_count")?.flatten(), given.number::<i32>("keepalives")? != Some(0));
    Ok(Timeouts {
        connect: positive("connect_timeout")?.map_or(usual.connect, |limit| limit.map(seconds)),
        keepalive: usual
            .keepalive
            .filter(|_| is_on)
            .map(|usual| (idle.map_or(usual.0, seconds), interval.map_or(usual.1, seconds), probes.unwrap_or(usual.2))),
        unacknowledged: positive("tcp_user_timeout")?.flatten().map(|millis| Duration::from_millis(millis.into())),
    })
}

fn methods(given: &Parameters) -> Result<Vec<&'static str>> {
    let listed = given.list("require_auth");
    let excludes = listed.iter().all(|method| method.starts_with('!'));
    let names: Vec<&str> = listed.iter().map(|method| if excludes { &method[1..] } else { method }).collect();
    match names.iter().find(|name| !METHODS.contains(name)) {
        Some(name) => Err(Error::usage(format!("require_auth cannot hold `{name}`"))),
        None => Ok(METHODS.iter().copied().filter(|method| names.contains(method) != excludes).collect()),
    }
}

fn tls(given: &Parameters, machine: &Machine) -> Result<(&'static [bool], Tls)> {
    let trusts_system = given.get("sslrootcert") == Some("system");
    let mode = given.choice("sslmode", &["prefer", "disable", "allow", "require", "verify-ca", "verify-full"])?;
    let mode = if trusts_system && given.get("sslmode").is_none() { "verify-full" } else { mode };
    let root = if trusts_system { None } else { file(given, "sslrootcert", ".postgresql/root.crt", machine)? };
    // Anyone can get a certificate from the system's authorities, so without the name it proves nothing.
    if root.is_none() && (mode == "verify-ca" || (trusts_system && mode != "verify-full")) {
        return Err(Error::usage(format!("sslmode={mode} needs a file of trusted certificates"))
            .with_hint("name one with sslrootcert, or use sslmode=verify-full to trust the system's"));
    }
    let (attempts, check): (&[bool], _) = match mode {
        "disable" => (&[false], Check::Nothing),
        "allow" => (&[false, true], Check::Nothing),
        "prefer" => (&[true, false], Check::Nothing),
        "verify-full" => (&[true], Check::Name),
        _ => (&[true], if root.is_some() { Check::Authority } else { Check::Nothing }),
    };
    let mut revocations = Vec::from_iter(file(given, "sslcrl", ".postgresql/root.crl", machine)?);
    if let Some(folder) = given.get("sslcrldir") {
        machine.allow("sslcrldir")?;
        let entries =
            std::fs::read_dir(folder).map_err(|error| Error::usage(format!("cannot read {folder}: {error}")))?;
        // `openssl rehash` names them like 1a2b3c4d.r0.
        let is_list = |path: &PathBuf| path.extension().is_some_and(|end| end.as_encoded_bytes().starts_with(b"r"));
        revocations.extend(entries.flatten().map(|entry| entry.path()).filter(is_list));
    }
    let certificate = file(given, "sslcert", ".postgresql/postgresql.crt", machine)?;
    let key = file(given, "sslkey", ".postgresql/postgresql.key", machine)?;
    let identity = match (given.choice("sslcertmode", &["allow", "disable", "require"])?, certificate, key) {
        ("disable", ..) | ("allow", None, _) => None,
        (_, Some(certificate), Some(key)) => Some((certificate, key)),
        _ => return Err(Error::usage("a client certificate needs both sslcert and sslkey")),
    };
    let least = given.choice("ssl_min_protocol_version", &["TLSv1.2", "TLSv1", "TLSv1.1", "TLSv1.3"])?;
    let versions = match (least, given.choice("ssl_max_protocol_version", &["TLSv1.3", "TLSv1.2"])?) {
        ("TLSv1.3", "TLSv1.2") => return Err(Error::usage("ssl_min_protocol_version is above the maximum")),
        ("TLSv1.3", _) => vec![ProtocolVersion::TLSv1_3],
        (_, "TLSv1.2") => vec![ProtocolVersion::TLSv1_2],
        _ => Vec::new(),
    };
    Ok((attempts, Tls { check, authorities: Vec::from_iter(root), revocations, identity, versions }))
}
