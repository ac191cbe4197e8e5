//! Breakpoints, watches and snapshots. They belong to the session, so everyone in it sees each change at once.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use lanewise_debugger::{BreakpointRequest, EvaluateRequest, Table};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::access::{Editable, InSession, Item, Readable};
use super::jobs::Wait;
use super::questions::Asked;
use super::sessions::{Page, check_length};
use super::{Caller, Routes};
use crate::app::App;
use crate::events::Change;
use crate::jobs::JobStatus;
use crate::problem::{Problem, Result};
use crate::sessions::{Breakpoint, Snapshot, Watch};
use crate::store::{Mark, MarkKind, Saved};

const MAX_NAME: usize = 200;
const MAX_EXPRESSION: usize = 4096;
const MAX_NOTE: usize = 65_536;

#[derive(Deserialize, ToSchema)]
struct BreakpointChange {
    line: Option<u32>,
    /// An empty one takes the condition away.
    condition: Option<String>,
    enabled: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
struct WatchChange {
    expression: Option<String>,
    /// An empty one takes the format away.
    format: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct NewSnapshot {
    /// By default, its file and line.
    name: Option<String>,
    note: Option<String>,
    moment: String,
    #[serde(default)]
    expressions: Vec<String>,
    #[serde(default)]
    frame: usize,
    /// Also keep every variable of the frame. It is the default when there are no expressions.
    variables: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
struct SnapshotChange {
    name: Option<String>,
    note: Option<String>,
}

fn announce<T: Mark, R>(app: &App, session: i64, result: Result<R>) -> Result<R> {
    let what = match T::KIND {
        MarkKind::Breakpoints => Change::Breakpoints,
        MarkKind::Watches => Change::Watches,
        MarkKind::Snapshots => Change::Snapshots,
    };
    result.inspect(|_| app.events.changed(session, what))
}

/// Listing, reading and deleting are the same for every kind.
macro_rules! kinds {
    ($($body:ident $page:ident $field:ident $all:literal $one:literal $list:ident $get:ident $delete:ident;)*) => {$(
        #[derive(Serialize, ToSchema)]
        struct $page {
            $field: Vec<Saved<$body>>,
            /// The `after` of the next page, if there is one.
            next: Option<i64>,
        }

        /// Lists them, oldest first.
        #[utoipa::path(get, path = $all, tag = "marks", params(InSession, Page), responses((status = OK, body = $page)))]
        async fn $list(State(app): State<App>, Readable(session): Readable, Query(page): Query<Page>) -> Result<Json<$page>> {
            let mut $field = app.store.marks(session.id, page.after.unwrap_or(0), page.rows_to_read()).await?;
            Ok(Json($page { next: page.cut(&mut $field, |saved| saved.id), $field }))
        }

        /// Reads one.
        #[utoipa::path(get, path = $one, tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<$body>)))]
        async fn $get(State(app): State<App>, Readable(session): Readable, Path(item): Path<Item>) -> Result<Json<Saved<$body>>> {
            app.store.mark(session.id, item.id).await.map(Json)
        }

        /// Deletes one.
        #[utoipa::path(delete, path = $one, tag = "marks", params(InSession, Item), responses((status = NO_CONTENT)))]
        async fn $delete(State(app): State<App>, Editable(session, _): Editable, Path(item): Path<Item>) -> Result<StatusCode> {
            let deleted = app.store.delete_mark::<$body>(session.id, item.id).await;
            announce::<$body, _>(&app, session.id, deleted).map(|()| StatusCode::NO_CONTENT)
        }
    )*};
}

kinds! {
    Breakpoint Breakpoints breakpoints "/sessions/{session}/breakpoints" "/sessions/{session}/breakpoints/{id}"
        list_breakpoints get_breakpoint delete_breakpoint;
    Watch Watches watches "/sessions/{session}/watches" "/sessions/{session}/watches/{id}"
        list_watches get_watch delete_watch;
    Snapshot Snapshots snapshots "/sessions/{session}/snapshots" "/sessions/{session}/snapshots/{id}"
        list_snapshots get_snapshot delete_snapshot;
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_breakpoints, add_breakpoint))
        .routes(routes!(get_breakpoint, change_breakpoint, delete_breakpoint))
        .routes(routes!(list_watches, add_watch))
        .routes(routes!(get_watch, change_watch, delete_watch))
        .routes(routes!(list_snapshots, add_snapshot))
        .routes(routes!(get_snapshot, change_snapshot, delete_snapshot))
        .routes(routes!(find_snapshot))
}

async fn add<T: Mark>(app: &App, Editable(session, author): Editable, body: T) -> Result<Json<Saved<T>>> {
    announce::<T, _>(app, session.id, app.store.add_mark(session.id, author.id, &body).await).map(Json)
}

async fn change<T: Mark>(
    app: &App,
    Editable(session, _): Editable,
    item: Item,
    edit: impl FnOnce(&mut T),
) -> Result<Json<Saved<T>>> {
    announce::<T, _>(app, session.id, app.store.change_mark(session.id, item.id, edit).await).map(Json)
}

/// Sets a breakpoint, and counts it over the whole grid.
#[utoipa::path(post, path = "/sessions/{session}/breakpoints", tag = "marks", params(InSession, Wait),
    responses((status = OK, body = Saved<Breakpoint>), (status = ACCEPTED, body = JobStatus)))]
async fn add_breakpoint(
    editor: Editable,
    asked: Asked,
    Json(request): Json<BreakpointRequest>,
) -> Result<Json<Saved<Breakpoint>>> {
    let count = asked.ask(move |debugger, recorder| debugger.count_breakpoint(recorder, &request)).await?;
    add(&asked.app, editor, Breakpoint { count, enabled: true }).await
}

/// Changes a breakpoint. A new line or condition is counted again.
#[utoipa::path(patch, path = "/sessions/{session}/breakpoints/{id}", tag = "marks", params(InSession, Item, Wait),
    responses((status = OK, body = Saved<Breakpoint>), (status = ACCEPTED, body = JobStatus)))]
async fn change_breakpoint(
    editor: Editable,
    asked: Asked,
    Path(item): Path<Item>,
    Json(new): Json<BreakpointChange>,
) -> Result<Json<Saved<Breakpoint>>> {
    let old = asked.app.store.mark::<Breakpoint>(asked.session.id, item.id).await?.body.request();
    let condition = new.condition.or(old.condition.clone()).filter(|text| !text.trim().is_empty());
    let request = BreakpointRequest { line: new.line.unwrap_or(old.line), condition, ..old.clone() };
    let count = asked
        .ask(move |debugger, recorder| {
            (request != old).then(|| debugger.count_breakpoint(recorder, &request)).transpose()
        })
        .await?;
    let edit = |breakpoint: &mut Breakpoint| {
        *breakpoint = Breakpoint {
            count: count.unwrap_or(breakpoint.count.clone()),
            enabled: new.enabled.unwrap_or(breakpoint.enabled),
        };
    };
    change(&asked.app, editor, item, edit).await
}

fn check_watch(expression: Option<&str>, format: Option<&str>) -> Result<()> {
    if expression.is_some_and(|text| text.trim().is_empty()) {
        return Err(Problem::invalid("a watch needs an expression"));
    }
    check_length("expression", expression, MAX_EXPRESSION).and(check_length("format", format, MAX_NAME))
}

/// Adds an expression to everyone's table.
#[utoipa::path(post, path = "/sessions/{session}/watches", tag = "marks", params(InSession), responses((status = OK, body = Saved<Watch>)))]
async fn add_watch(State(app): State<App>, editor: Editable, Json(watch): Json<Watch>) -> Result<Json<Saved<Watch>>> {
    check_watch(Some(&watch.expression), watch.format.as_deref())?;
    add(&app, editor, watch).await
}

/// Changes a watch.
#[utoipa::path(patch, path = "/sessions/{session}/watches/{id}", tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<Watch>)))]
async fn change_watch(
    State(app): State<App>,
    editor: Editable,
    Path(item): Path<Item>,
    Json(new): Json<WatchChange>,
) -> Result<Json<Saved<Watch>>> {
    check_watch(new.expression.as_deref(), new.format.as_deref())?;
    let edit = |watch: &mut Watch| {
        watch.expression = new.expression.unwrap_or(watch.expression.clone());
        watch.format = new.format.or(watch.format.take()).filter(|format| !format.is_empty());
    };
    change(&app, editor, item, edit).await
}

fn check_snapshot(name: Option<&str>, note: Option<&str>) -> Result<()> {
    check_length("name", name, MAX_NAME).and(check_length("note", note, MAX_NOTE))
}

/// Saves the table at a moment.
#[utoipa::path(post, path = "/sessions/{session}/snapshots", tag = "marks", params(InSession, Wait),
    responses((status = OK, body = Saved<Snapshot>), (status = ACCEPTED, body = JobStatus)))]
async fn add_snapshot(editor: Editable, asked: Asked, Json(new): Json<NewSnapshot>) -> Result<Json<Saved<Snapshot>>> {
    let NewSnapshot { name, note, moment, expressions, frame, variables } = new;
    check_snapshot(name.as_deref(), note.as_deref())?;
    let variables = variables.unwrap_or(expressions.is_empty());
    let request = EvaluateRequest {
        moment: Some(moment.clone()),
        expressions: expressions.clone(),
        frame,
        variables,
        ..Default::default()
    };
    let Table { file, line, hit, block, columns, states, .. } =
        asked.ask(move |debugger, recorder| debugger.evaluate(recorder, &request)).await?;
    let (name, note) = (name.unwrap_or(format!("{file}:{line}")), note.unwrap_or_default());
    add(
        &asked.app,
        editor,
        Snapshot { name, note, moment, expressions, frame, file, line, hit, block, columns, states },
    )
    .await
}

/// Changes a snapshot's name or note. Its table never changes.
#[utoipa::path(patch, path = "/sessions/{session}/snapshots/{id}", tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<Snapshot>)))]
async fn change_snapshot(
    State(app): State<App>,
    editor: Editable,
    Path(item): Path<Item>,
    Json(new): Json<SnapshotChange>,
) -> Result<Json<Saved<Snapshot>>> {
    check_snapshot(new.name.as_deref(), new.note.as_deref())?;
    let edit = |snapshot: &mut Snapshot| {
        snapshot.name = new.name.unwrap_or(snapshot.name.clone());
        snapshot.note = new.note.unwrap_or(snapshot.note.clone());
    };
    change(&app, editor, item, edit).await
}

/// A snapshot by its id alone, as its link has it.
#[utoipa::path(get, path = "/snapshots/{id}", tag = "marks", params(Item), responses((status = OK, body = Saved<Snapshot>)))]
async fn find_snapshot(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(Item { id }): Path<Item>,
) -> Result<Json<Saved<Snapshot>>> {
    let session = app.store.session_of_mark::<Snapshot>(id).await?;
    if !caller.may_read(&app.store.session(session).await?) {
        return Err(Problem::not_found(format!("snapshot {id}")));
    }
    app.store.mark(session, id).await.map(Json)
}
