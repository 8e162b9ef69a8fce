//! The addresses. Each converts a request into one call of the [`Viewer`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Viewer;
use super::guard::{self, Keys};
use super::live::Imports;
use crate::value::to_json;
use crate::{Code, Error, IoContext, Result, contain_panic, error};

const PAGE: &str = "index.html";
const ASSETS: [(&str, &str); 4] = [
    (PAGE, "text/html; charset=utf-8"),
    ("main.js", "text/javascript; charset=utf-8"),
    ("main.css", "text/css; charset=utf-8"),
    ("icon.svg", "image/svg+xml"),
];

type Route = MethodRouter<Arc<Projects>>;

struct Projects {
    own: Arc<Viewer>,
    /// By the folder of the store.
    others: Mutex<HashMap<PathBuf, Arc<Viewer>>>,
    imports: Imports,
}

/// The viewer of the project that a request names.
struct Asked(Arc<Viewer>);

#[derive(Deserialize)]
struct Named {
    project: Option<PathBuf>,
}

impl FromRequestParts<Arc<Projects>> for Asked {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, projects: &Arc<Projects>) -> std::result::Result<Self, Response> {
        let Query(Named { project }) = Query::try_from_uri(&parts.uri).map_err(IntoResponse::into_response)?;
        let Some(dir) = project else { return Ok(Self(projects.own.clone())) };
        Ok(Self(match projects.others.lock().entry(dir) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let viewer = projects.own.of_store(new.key()).map_err(refusal)?;
                new.insert(Arc::new(viewer)).clone()
            }
        }))
    }
}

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
    let own = Arc::new(viewer);
    let projects = Projects { imports: Imports::start(&own), own, others: Mutex::default() };
    let mut private = Router::new()
        .route("/api/events", get(events))
        .route("/api/start", question(Viewer::start))
        .route("/api/sessions", question(Viewer::sessions))
        .route("/api/run", question(Viewer::run))
        .route("/api/rows", question(Viewer::rows))
        .route("/api/chart", question(Viewer::chart))
        .route("/api/readings", question(Viewer::readings))
        .route("/api/summary", question(Viewer::summary))
        .route("/api/changed-file", question(Viewer::changed_file))
        .route("/api/context", question(Viewer::context))
        .route("/api/step", question(Viewer::step))
        .route("/api/earlier", question(Viewer::earlier))
        .route("/api/message", question(Viewer::message))
        .route("/api/history", question(Viewer::history))
        .route("/api/search", question(Viewer::search))
        .route("/api/file", question(Viewer::file))
        .route("/api/comparison", question(Viewer::comparison))
        .route("/api/compared-file", question(Viewer::compared_file))
        .route("/api/preview", question(Viewer::preview))
        .route("/api/launch", question(Viewer::launch))
        .route("/api/change-files", action(Viewer::change_files))
        .route("/api/run-scenario", action(Viewer::run_scenario))
        .route("/api/cancel-scenario", action(Viewer::cancel_scenario))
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
        .with_state(Arc::new(projects))
}

async fn events(State(projects): State<Arc<Projects>>, Asked(viewer): Asked) -> Response {
    Sse::new(projects.imports.events(viewer.store())).into_response()
}

type Call<Given, Answer> = fn(&Viewer, Given) -> Result<Answer>;

fn question<Given: DeserializeOwned + Send + 'static, Answer: Serialize + 'static>(call: Call<Given, Answer>) -> Route {
    get(move |Asked(viewer), Query(given)| answer(call, viewer, given))
}

fn action<Given: DeserializeOwned + Send + 'static, Answer: Serialize + 'static>(call: Call<Given, Answer>) -> Route {
    post(move |Asked(viewer), Json(given)| answer(call, viewer, given))
}

async fn answer<Given: Send + 'static, Answer: Serialize + 'static>(
    call: Call<Given, Answer>,
    viewer: Arc<Viewer>,
    given: Given,
) -> Response {
    let work = move || contain_panic(|| Ok(to_json(&call(&viewer, given)?)));
    match tokio::task::spawn_blocking(work).await.unwrap_or_else(|cause| Err(error!(Internal, "{cause}"))) {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => refusal(error),
    }
}

fn refusal(error: Error) -> Response {
    (status_of(error.code), Json(error)).into_response()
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
