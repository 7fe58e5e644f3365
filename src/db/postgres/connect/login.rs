//! Proving who we are, and for SCRAM, having the server prove that it knows the password too.

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;

use super::options::Options;
use crate::db::postgres::wire::{Client, server_error};
use crate::error::{Error, Result};

/// Answers the server until it accepts the login. `end_point` is the hash of its certificate.
pub fn authenticate(
    client: &mut Client,
    options: &Options,
    end_point: Option<Vec<u8>>,
    password: impl Fn() -> Result<String>,
) -> Result<()> {
    let mut end_point = end_point.filter(|_| options.channel_binding != "disable");
    let permit = |method: &str, is_bound: bool| {
        if options.channel_binding == "require" && !is_bound {
            Err(Error::failed("channel_binding=require, but the server does not offer SCRAM over TLS"))
        } else if options.methods.contains(&method) {
            Ok(())
        } else {
            Err(Error::failed(format!("the server's way of logging in is `{method}`, which require_auth rules out")))
        }
    };
    let (mut scram, mut was_asked) = (None, false);
    loop {
        client.flush()?;
        let (code, data) = match client.message()? {
            (b'R', [0, 0, 0, code, data @ ..]) => (*code, data.to_vec()),
            (b'E', body) => return Err(server_error(body, false)),
            _ => return Err(Error::failed("the server does not speak PostgreSQL's protocol")),
        };
        match (code, &mut scram, &data[..]) {
            (0, None, _) => return if was_asked { Ok(()) } else { permit("none", false) },
            (3, None, _) => {
                permit("password", false)?;
                frontend::password_message(password()?.as_bytes(), &mut client.out)?;
            }
            (5, None, &[a, b, c, d]) => {
                permit("md5", false)?;
                let hash = md5_hash(options.user.as_bytes(), password()?.as_bytes(), [a, b, c, d]);
                frontend::password_message(hash.as_bytes(), &mut client.out)?;
            }
            (10, None, offers) if is_offered(offers, SCRAM_SHA_256) => {
                let (mechanism, binding) = match end_point.take() {
                    Some(hash) if is_offered(offers, SCRAM_SHA_256_PLUS) => {
                        (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
                    }
                    Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                    None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
                };
                permit("scram-sha-256", mechanism == SCRAM_SHA_256_PLUS)?;
                let scram = scram.insert(ScramSha256::new(password()?.as_bytes(), binding));
                frontend::sasl_initial_response(mechanism, scram.message(), &mut client.out)?;
            }
            (11, Some(scram), data) => {
                scram.update(data)?;
                frontend::sasl_response(scram.message(), &mut client.out)?;
            }
            (12, Some(exchange), data) => {
                exchange.finish(data)?;
                scram = None;
            }
            (_, Some(_), _) => return Err(Error::failed("the server did not prove that it knows the password")),
            _ => {
                return Err(Error::failed("the server asks for Kerberos, SSPI or OAuth, which are not supported")
                    .with_hint("use a login that has a password or a client certificate"));
            }
        }
        was_asked = true;
    }
}

fn is_offered(offers: &[u8], mechanism: &str) -> bool {
    offers.split(|&byte| byte == 0).any(|offer| offer == mechanism.as_bytes())
}
