//! The addresses. Each converts a request into one call of the [`Viewer`].

use std::path::Path;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Viewer;
use super::guard::{self, Keys};
use super::live::Changes;
use crate::value::to_json;
use crate::{Code, IoContext, Result, contain_panic, error};

const PAGE: &str = "index.html";
const ASSETS: [(&str, &str); 4] = [
    (PAGE, "text/html; charset=utf-8"),
    ("main.js", "text/javascript; charset=utf-8"),
    ("main.css", "text/css; charset=utf-8"),
    ("icon.svg", "image/svg+xml"),
];

type Route = MethodRouter<Arc<Viewer>>;

pub struct Asset {
    name: &'static str,
    route: Route,
}

pub fn load_assets(folder: &Path) -> Result<Vec<Asset>> {
    let load = |(name, media_type): (&'static str, &'static str)| {
        let path = folder.join(name);
        let content = Bytes::from(std::fs::read(&path).cannot("read", &path)?);
        Ok(Asset { name, route: get(([(header::CONTENT_TYPE, media_type)], content)) })
    };
    ASSETS.into_iter().map(load).collect()
}

pub fn router(viewer: Viewer, keys: Arc<Keys>, assets: Vec<Asset>) -> Router {
    let changes = Changes::of(viewer.store());
    let mut private = Router::new()
        .route("/api/events", get(|| async { Sse::new(changes.events()) }))
        .route("/api/start", question(Viewer::start))
        .route("/api/sessions", question(Viewer::sessions))
        .route("/api/run", question(Viewer::run))
        .route("/api/rows", question(Viewer::rows))
        .route("/api/chart", question(Viewer::chart))
        .route("/api/readings", question(Viewer::readings))
        .route("/api/step", question(Viewer::step))
        .route("/api/message", question(Viewer::message))
        .route("/api/history", question(Viewer::history))
        .route("/api/search", question(Viewer::search))
        .route("/api/file", question(Viewer::file))
        .route("/api/comparison", question(Viewer::comparison))
        .route("/api/compared-file", question(Viewer::compared_file))
        .route("/api/branch", action(Viewer::create_branch))
        .route("/api/scenario", action(Viewer::create_scenario));
    // The page's script and styles are the same for everyone, and hold nothing of the store.
    let mut public = Router::new();
    for Asset { name, route } in assets {
        if name == PAGE {
            private = private.route("/", route);
        } else {
            public = public.route(&format!("/{name}"), route);
        }
    }
    private
        .layer(middleware::from_fn_with_state(keys, guard::require_token))
        .merge(public)
        .layer(middleware::from_fn(guard::require_own_origin))
        .with_state(Arc::new(viewer))
}

type Call<Given, Answer> = fn(&Viewer, Given) -> Result<Answer>;

fn question<Given: DeserializeOwned + Send + 'static, Answer: Serialize + 'static>(call: Call<Given, Answer>) -> Route {
    get(move |State(viewer), Query(given)| answer(call, viewer, given))
}

fn action<Given: DeserializeOwned + Send + 'static, Answer: Serialize + 'static>(call: Call<Given, Answer>) -> Route {
    post(move |State(viewer), Json(given)| answer(call, viewer, given))
}

async fn answer<Given: Send + 'static, Answer: Serialize + 'static>(
    call: Call<Given, Answer>,
    viewer: Arc<Viewer>,
    given: Given,
) -> Response {
    let work = move || contain_panic(|| Ok(to_json(&call(&viewer, given)?)));
    match tokio::task::spawn_blocking(work).await.unwrap_or_else(|cause| Err(error!(Internal, "{cause}"))) {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => (status_of(error.code), Json(error)).into_response(),
    }
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Conflict | Code::Disabled | Code::InvalidState => StatusCode::CONFLICT,
        Code::InvalidArgument | Code::InvalidPosition | Code::LimitExceeded | Code::UnsafePath => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
