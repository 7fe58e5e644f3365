//! From a socket to a connection that has logged in.

use std::sync::{Arc, OnceLock};

use mysql_common::auth::plugins::{self, ChallengeResponsePlugin};
use mysql_common::constants::{CapabilityFlags, MariadbCapabilities};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;
use rustls::ClientConfig;

use super::location::{Settings, SslMode};
use super::wire::{Connection, EOF, OK, Stream, garbled};
use crate::db::socket::Address;
use crate::db::tls::{self, Check, Tls};
use crate::error::{Doing, Error, Result};

const MAX_PACKET: u32 = 1 << 30;
const UTF8MB4: u8 = 45;

/// What one server is told by each connection.
#[derive(Default)]
pub struct Credentials {
    pub password: OnceLock<String>,
    tls: OnceLock<Result<Arc<ClientConfig>>>,
}

/// What the server's greeting says.
pub struct Greeting {
    pub connection_id: u32,
    pub mariadb: bool,
    /// Whether it can [execute an array](Connection::execute_array).
    pub has_arrays: bool,
}

impl Credentials {
    pub fn log_in(&self, settings: &Settings, connection: &mut Connection) -> Result<Greeting> {
        let greeting = connection.receive()?.to_vec();
        let greeting: HandshakePacket<'_> = ParseBuf(&greeting).parse(()).map_err(|_| garbled())?;
        let mut capabilities = greeting.capabilities()
            & (CapabilityFlags::CLIENT_LONG_PASSWORD
                | CapabilityFlags::CLIENT_PROTOCOL_41
                | CapabilityFlags::CLIENT_TRANSACTIONS
                | CapabilityFlags::CLIENT_SECURE_CONNECTION
                | CapabilityFlags::CLIENT_MULTI_STATEMENTS
                | CapabilityFlags::CLIENT_MULTI_RESULTS
                | CapabilityFlags::CLIENT_PLUGIN_AUTH
                | CapabilityFlags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);
        let offered = greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL);
        let is_socket = matches!(settings.address, Address::Unix(_));
        let tls = match settings.ssl_mode {
            SslMode::Disabled => false,
            SslMode::Preferred => offered && !is_socket,
            _ if offered => true,
            _ => return Err(Error::failed("the server does not offer TLS, which the ssl-mode requires")),
        };
        if tls {
            capabilities |= CapabilityFlags::CLIENT_SSL;
            let request = serialized(&SslRequest::new(capabilities, MAX_PACKET, UTF8MB4));
            // MariaDB reads its own flags from the end of the first packet.
            connection.send(&[&request[..request.len() - 4], &extensions(&greeting).bits().to_le_bytes()])?;
            connection.upgrade(|stream| self.secure(settings, stream))?;
        }
        let read_key = |path: &std::path::PathBuf| std::fs::read(path).doing(|| format!("reading {}", path.display()));
        let login = Login {
            settings,
            password: self.password.get().map_or("", String::as_str),
            tls,
            is_socket,
            nonce: greeting.nonce(),
            server_key: settings.server_key.as_ref().map(read_key).transpose()?,
        };
        login.authenticate(connection, &greeting, capabilities)?;
        Ok(Greeting {
            connection_id: greeting.connection_id(),
            mariadb: greeting.server_version_str().contains("MariaDB"),
            has_arrays: !extensions(&greeting).is_empty(),
        })
    }

    fn secure(&self, settings: &Settings, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>> {
        let check = match settings.ssl_mode {
            SslMode::VerifyIdentity => Check::Name,
            SslMode::VerifyCa => Check::Authority,
            _ => Check::Nothing,
        };
        let config = self.tls.get_or_init(|| Tls { check, ..settings.tls.clone() }.config().map(Arc::new)).clone()?;
        let host = if let Address::Tcp(host, _) = &settings.address { host } else { "localhost" };
        Ok(Box::new(tls::connect(config, host, stream)?))
    }
}

/// What is taken up of MariaDB's additions to the protocol.
fn extensions(greeting: &HandshakePacket<'_>) -> MariadbCapabilities {
    greeting.mariadb_ext_capabilities() & MariadbCapabilities::MARIADB_CLIENT_STMT_BULK_OPERATIONS
}

fn serialized(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

struct Login<'a> {
    settings: &'a Settings,
    password: &'a str,
    tls: bool,
    is_socket: bool,
    nonce: Vec<u8>,
    server_key: Option<Vec<u8>>,
}

impl Login<'_> {
    fn authenticate(
        mut self,
        connection: &mut Connection,
        greeting: &HandshakePacket<'_>,
        capabilities: CapabilityFlags,
    ) -> Result<()> {
        let failed = |error: &dyn std::error::Error| {
            Error::failed(format!("the server's password plugin cannot be used: {error}"))
        };
        // The server asks for another if the login has another.
        let first = greeting.auth_plugin().filter(|plugin| *plugin == AuthPlugin::CachingSha2Password);
        let first = first.unwrap_or(AuthPlugin::MysqlNativePassword);
        let mut plugin = first.init().map_err(|error| failed(&error))?;
        let proof = plugin.run(&self, &self.nonce).map_err(|error| failed(&error))?;
        let (user, database) = (Some(self.settings.user.as_bytes()), None::<&[u8]>);
        let response = HandshakeResponse::new(
            proof.data(),
            (8, 0, 0),
            user,
            database,
            Some(first),
            capabilities,
            None,
            MAX_PACKET,
        )
        .with_mariadb_ext_capabilities(extensions(greeting));
        connection.send(&[&serialized(&response)])?;
        loop {
            let packet = connection.receive()?.to_vec();
            let challenge = match packet.first() {
                Some(&OK) => return Ok(()),
                Some(&EOF) => {
                    let switch: AuthSwitchRequest<'_> = ParseBuf(&packet).parse(()).map_err(|_| garbled())?;
                    self.allow(&switch.auth_plugin())?;
                    plugin = switch.auth_plugin().init().map_err(|error| failed(&error))?;
                    self.nonce = switch.plugin_data().to_vec();
                    &self.nonce
                }
                _ => packet.strip_prefix(&[1]).unwrap_or(&packet),
            };
            if let Some(answer) = plugin.run(&self, challenge).map_err(|error| failed(&error))?.data() {
                connection.send(&[answer])?;
            }
        }
    }

    fn allow(&self, plugin: &AuthPlugin<'_>) -> Result<()> {
        let is_weak = matches!(plugin, AuthPlugin::MysqlClearPassword | AuthPlugin::MysqlOldPassword);
        if is_weak && !self.settings.cleartext && self.settings.ssl_mode < SslMode::VerifyCa {
            let error = Error::failed("the server asks for the password itself, and has not proved who it is");
            return Err(error.with_hint("add ssl-mode=verify_identity, or enable-cleartext-plugin=true, to the URL"));
        }
        Ok(())
    }
}

impl plugins::Context for &Login<'_> {
    fn pass(&self) -> &[u8] {
        self.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        self.is_socket
    }

    fn is_tls_transport(&self) -> bool {
        self.tls
    }

    fn scramble(&self) -> &[u8] {
        &self.nonce
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        self.server_key.as_deref()
    }
}
