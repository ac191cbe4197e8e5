//! Snapshots. A table can take many megabytes, so one is read only when it is asked for, and only one at a time.

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use lanewise_debugger::{Debugger, Error, EvaluateRequest, FocusRequest, Recorder, Table};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::access::{InSession, Item, Markable, Readable};
use super::jobs::Wait;
use super::marks::{MAX_EXPRESSION, announce, change};
use super::questions::json_reply;
use super::sessions::{MAX_NAME, Page, check_length, check_name};
use super::{Caller, Routes};
use crate::app::App;
use crate::jobs::JobStatus;
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, FramePlace, Snapshot, SnapshotOutline, SnapshotTable, merge_notes};
use crate::store::{NewMark, Saved};

const MAX_NOTE: usize = 65_536;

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
    /// A condition that chooses the threads to show.
    filter: Option<String>,
    /// Any text of your own. A request that is sent again with the same one makes no second snapshot.
    request_id: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct SnapshotChange {
    name: Option<String>,
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct NoteEdit {
    /// The note as it was when the edit began.
    original: String,
    edited: String,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it documents a reply that is sent piece by piece")]
struct Snapshots {
    snapshots: Vec<Saved<Snapshot>>,
    /// The `after` of the next page, if there is one.
    next: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct SnapshotOutlines {
    snapshots: Vec<Saved<SnapshotOutline>>,
    /// The `after` of the next page, if there is one.
    next: Option<i64>,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_snapshots, add_snapshot))
        .routes(routes!(list_snapshot_outlines))
        .routes(routes!(get_snapshot, change_snapshot, delete_snapshot))
        .routes(routes!(edit_note))
        .routes(routes!(find_snapshot))
}

async fn whole(app: &App, outline: Saved<SnapshotOutline>) -> Result<Vec<u8>> {
    let blobs = app.store.blobs.clone();
    tokio::task::spawn_blocking(move || serde_json::to_vec(&outline.with_table(&blobs)?).map_err(Problem::internal))
        .await?
}

/// Lists them without their tables, oldest first.
#[utoipa::path(get, path = "/sessions/{session}/snapshot-outlines", tag = "marks", params(InSession, Page), responses((status = OK, body = SnapshotOutlines)))]
async fn list_snapshot_outlines(
    State(app): State<App>,
    Readable(session): Readable,
    Query(page): Query<Page>,
) -> Result<Json<SnapshotOutlines>> {
    let mut snapshots = app.store.marks(session.id, page.after.unwrap_or(0), page.rows_to_read()).await?;
    Ok(Json(SnapshotOutlines { next: page.cut(&mut snapshots, |saved| saved.id), snapshots }))
}

/// Lists them with their tables, oldest first.
#[utoipa::path(get, path = "/sessions/{session}/snapshots", tag = "marks", params(InSession, Page), responses((status = OK, body = Snapshots)))]
async fn list_snapshots(State(app): State<App>, session: Readable, page: Query<Page>) -> Result<Response> {
    let Json(SnapshotOutlines { snapshots, next }) = list_snapshot_outlines(State(app.clone()), session, page).await?;
    let items = stream::iter(snapshots).enumerate().then(move |(index, outline)| {
        let app = app.clone();
        let comma: &[u8] = if index == 0 { b"" } else { b"," };
        async move { whole(&app, outline).await.map(|json| [comma, &json].concat()) }
    });
    let text = |text: String| stream::iter([Ok(text.into_bytes())]);
    let closing = format!(r#"],"next":{}}}"#, serde_json::Value::from(next));
    Ok(json_reply(Body::from_stream(text(r#"{"snapshots":["#.into()).chain(items).chain(text(closing)))))
}

/// Reads one.
#[utoipa::path(get, path = "/sessions/{session}/snapshots/{id}", tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<Snapshot>)))]
async fn get_snapshot(State(app): State<App>, Readable(session): Readable, Path(item): Path<Item>) -> Result<Response> {
    whole(&app, app.store.mark(session.id, item.id).await?).await.map(json_reply)
}

/// A snapshot by its id alone, as its link has it.
#[utoipa::path(get, path = "/snapshots/{id}", tag = "marks", params(Item), responses((status = OK, body = Saved<Snapshot>)))]
async fn find_snapshot(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(Item { id }): Path<Item>,
) -> Result<Response> {
    let session = app.store.session_of_mark::<SnapshotOutline>(id).await?;
    if !caller.may_read(&app.store.session(session).await?) {
        return Err(Problem::not_found(format!("snapshot {id}")));
    }
    whole(&app, app.store.mark(session, id).await?).await.map(json_reply)
}

impl NewSnapshot {
    fn take(self, debugger: &Debugger, recorder: &dyn Recorder) -> Result<Snapshot, Error> {
        let Self { name, note, moment, expressions, frame, variables, filter, request_id } = self;
        let evaluate = |expressions: Vec<String>, variables: bool| {
            let request =
                EvaluateRequest { moment: Some(moment.clone()), expressions, frame, variables, ..Default::default() };
            debugger.evaluate(recorder, &request)
        };
        let Table { file, line, hit, block, columns, states, .. } =
            evaluate(expressions.clone(), variables.unwrap_or(expressions.is_empty()))?;
        let filter = filter.filter(|text| !text.trim().is_empty());
        let passing = filter.clone().map(|text| passing_threads(evaluate(vec![text], false)?)).transpose()?;

        let stop = debugger.focus(recorder, &FocusRequest { moment: Some(moment.clone()), ..Default::default() })?;
        let caller = stop.stack.into_iter().nth(frame).filter(|_| frame > 0);
        let caller = caller.map(|frame| FramePlace { function: frame.function, file: frame.file, line: frame.line });
        let name = name.unwrap_or(format!("{file}:{line}"));
        let note = note.unwrap_or_default();
        let outline = SnapshotOutline {
            name,
            note,
            moment,
            expressions,
            frame,
            caller,
            filter,
            file,
            line,
            hit,
            block,
            request_id,
        };
        Ok(Snapshot { outline, table: SnapshotTable { columns, states, passing } })
    }
}

/// `table` has the filter as its one column.
fn passing_threads(mut table: Table) -> Result<Vec<u32>, Error> {
    let column = table.columns.swap_remove(0);
    if let Some(error) = column.error {
        return Err(Error::Invalid(format!("in the filter, {error}")));
    }
    let holds = |value: &lanewise_debugger::Value| match value {
        lanewise_debugger::Value::Address(address) => *address != 0,
        other => !other.is_missing() && other.number() != Some(0.0),
    };
    Ok((0..).zip(&column.values).filter(|(_, value)| holds(value)).map(|(thread, _)| thread).collect())
}

/// Saves the table at a moment.
#[utoipa::path(post, path = "/sessions/{session}/snapshots", tag = "marks", params(InSession, Wait),
    responses((status = OK, body = Saved<Snapshot>), (status = ACCEPTED, body = JobStatus)))]
async fn add_snapshot(
    Markable(session, author): Markable,
    asked: Asked,
    Json(new): Json<NewSnapshot>,
) -> Result<Response> {
    check_name(new.name.as_deref())?;
    check_length("note", new.note.as_deref(), MAX_NOTE)?;
    check_length("filter", new.filter.as_deref(), MAX_EXPRESSION)?;
    check_length("request_id", new.request_id.as_deref(), MAX_NAME)?;
    let (outline, table) = asked
        .ask(move |debugger, recorder| {
            new.take(debugger, recorder).map(|taken| (taken.outline, taken.table.to_bytes()))
        })
        .await?;

    let store = &asked.app.store;
    let writing = store.writing_blobs().await;
    let blobs = store.blobs.clone();
    let mut mark = NewMark::new(&outline, author);
    mark.table_blob = Some(tokio::task::spawn_blocking(move || blobs.put(&table)).await??);
    let saved = announce::<SnapshotOutline, _>(&asked.app, session.id, store.add_mark(session.id, &mark).await)?;
    drop(writing);
    whole(&asked.app, saved).await.map(json_reply)
}

/// Changes a snapshot's name, or replaces its note. Its table never changes.
#[utoipa::path(patch, path = "/sessions/{session}/snapshots/{id}", tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<Snapshot>)))]
async fn change_snapshot(
    State(app): State<App>,
    editor: Markable,
    Path(item): Path<Item>,
    Json(new): Json<SnapshotChange>,
) -> Result<Response> {
    check_name(new.name.as_deref())?;
    check_length("note", new.note.as_deref(), MAX_NOTE)?;
    let edit = |snapshot: &mut SnapshotOutline| {
        snapshot.name = new.name.unwrap_or(snapshot.name.clone());
        snapshot.note = new.note.unwrap_or(snapshot.note.clone());
        Ok(())
    };
    whole(&app, change(&app, editor, item, edit).await?.0).await.map(json_reply)
}

/// Edits a snapshot's note, and keeps what others have written in it meanwhile.
#[utoipa::path(post, path = "/sessions/{session}/snapshots/{id}/note", tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<SnapshotOutline>)))]
async fn edit_note(
    State(app): State<App>,
    editor: Markable,
    Path(item): Path<Item>,
    Json(NoteEdit { original, edited }): Json<NoteEdit>,
) -> Result<Json<Saved<SnapshotOutline>>> {
    check_length("original", Some(&original), MAX_NOTE)?;
    check_length("note", Some(&edited), MAX_NOTE)?;
    let edit = |snapshot: &mut SnapshotOutline| {
        snapshot.note = merge_notes(&original, &snapshot.note, &edited);
        check_length("note", Some(&snapshot.note), MAX_NOTE)
    };
    change(&app, editor, item, edit).await
}

/// Deletes one.
#[utoipa::path(delete, path = "/sessions/{session}/snapshots/{id}", tag = "marks", params(InSession, Item), responses((status = NO_CONTENT)))]
async fn delete_snapshot(
    State(app): State<App>,
    Markable(session, _): Markable,
    Path(item): Path<Item>,
) -> Result<StatusCode> {
    let deleted = app.store.delete_mark::<SnapshotOutline>(session.id, item.id).await;
    announce::<SnapshotOutline, _>(&app, session.id, deleted).map(|()| StatusCode::NO_CONTENT)
}
