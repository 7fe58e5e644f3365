//! Who is let in, and what a browser may do with the answers.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::app::Shared;
use super::failure::{Answer, Failure};
use crate::error::{Error, Result};

const COOKIE: &str = "offcut_token";
const SHORTEST_PUBLIC_TOKEN: usize = 16;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub struct Guard {
    token: String,
    hosts: Vec<String>,
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// 160 random bits, as text.
pub fn random_token() -> Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(|error| Error::failed(error.to_string()))?;
    Ok(bytes.map(|byte| format!("{byte:02x}")).concat())
}

impl Guard {
    pub fn new(token: Option<&str>, hosts: &[String], on_loopback: bool) -> Result<Self> {
        let token = token.map_or_else(random_token, |token| Ok(token.to_owned()))?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage("the token may hold only ASCII letters, digits and punctuation"));
        }
        if token.len() < SHORTEST_PUBLIC_TOKEN && !(on_loopback && hosts.is_empty()) {
            let message =
                format!("a server that others can reach needs a token of {SHORTEST_PUBLIC_TOKEN} characters or more");
            return Err(Error::usage(message).with_hint("set a longer OFFCUT_TOKEN, or unset it to have one made"));
        }
        if let Some(host) = hosts.iter().find(|host| host.parse::<Authority>().is_err()) {
            return Err(
                Error::usage(format!("`{host}` is not a host name")).with_hint("write it as in offcut.example.com")
            );
        }
        Ok(Self { token, hosts: hosts.to_vec() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A page elsewhere can point a name of its own at this server, but not an IP address or `localhost`.
    fn is_our_host(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || name.eq_ignore_ascii_case("localhost")
                || self.is_listed(name)
                || self.is_listed(host)
        })
    }

    fn is_listed(&self, host: &str) -> bool {
        self.hosts.iter().any(|known| known.eq_ignore_ascii_case(host))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        // Hashes are compared in constant time.
        let is_ours = |token: &[u8]| blake3::hash(token) == blake3::hash(self.token.as_bytes());
        if let Some((scheme, token)) = text(headers, "authorization").and_then(|value| value.split_once(' '))
            && scheme.eq_ignore_ascii_case("bearer")
        {
            return is_ours(token.trim().as_bytes());
        }
        let cookies = headers.get_all(header::COOKIE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let cookies = cookies.collect::<Vec<_>>().join(";");
        let mut pairs = cookies.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.any(|(name, value)| name == COOKIE && is_ours(&percent_decode_str(value).collect::<Vec<_>>()))
    }

    fn admit(&self, request: &Request) -> Answer<()> {
        let headers = request.headers();
        let host = text(headers, "host").unwrap_or_default();
        if !self.is_our_host(host) {
            return Err(Failure::new(StatusCode::FORBIDDEN, "this server does not answer to that host name")
                .with_hint("start it with --host NAME"));
        }
        if !is_api(request.uri().path()) {
            return Ok(());
        }
        let is_our_origin = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host) || self.is_listed(origin))
        };
        // A link or an image sends no Origin, and another port of this host gets the cookie.
        let is_foreign = matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
        if is_foreign || !text(headers, "origin").is_none_or(is_our_origin) {
            return Err(Failure::new(StatusCode::FORBIDDEN, "pages of other origins may not call this API"));
        }
        if !self.has_token(headers) {
            return Err(Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong")
                .with_hint("send it as `Authorization: Bearer TOKEN`"));
        }
        Ok(())
    }
}

pub fn is_api(path: &str) -> bool {
    path == "/api" || path.starts_with("/api/")
}

/// Stands before every route.
pub async fn check(State(app): Shared, request: Request, next: Next) -> Response {
    let mut response = match app.guard.admit(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    headers.extend(HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    if is_unauthorized {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn with_cookie(value: &str, seconds: u32, request: &HeaderMap) -> Response {
    let is_https = text(request, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let secure = if is_https { "; Secure" } else { "" };
    let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
    let cookie = format!("{COOKIE}={value}; Path=/api; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
}

pub async fn sign_in(State(app): Shared, headers: HeaderMap) -> Response {
    with_cookie(&app.guard.token, 30 * 24 * 60 * 60, &headers)
}

pub async fn sign_out(headers: HeaderMap) -> Response {
    with_cookie("", 0, &headers)
}
