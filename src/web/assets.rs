//! The page, as `npm run build` in `web/` wrote it.

use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

use super::failure::Failure;
use super::guard::is_api;

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        (concat!("/", $name), concat!($kind, "; charset=utf-8"), include_bytes!(concat!("../../web/dist/", $name)))
    };
}

/// The first also stands for every path that the page itself routes.
const ASSETS: [(&str, &str, &[u8]); 5] = [
    asset!("index.html", "text/html"),
    asset!("app.js", "text/javascript"),
    asset!("app.css", "text/css"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("licenses.txt", "text/plain"),
];

/// Answers whatever no route does.
pub async fn serve(method: Method, uri: Uri, headers: HeaderMap) -> Response {
    let path = uri.path();
    let page = (!path.contains('.') && !is_api(path)).then_some(&ASSETS[0]);
    let asset = ASSETS.iter().find(|(name, ..)| *name == path).or(page);
    let Some(&(_, kind, bytes)) = asset.filter(|_| method == Method::GET || method == Method::HEAD) else {
        return Failure::new(StatusCode::NOT_FOUND, "there is no such path").into_response();
    };
    let tag = format!("\"{}\"", &blake3::hash(bytes).to_hex()[..16]);
    let is_cached = headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let headers = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-cache"), (header::ETAG, &tag)];
    if is_cached { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, bytes).into_response() }
}
