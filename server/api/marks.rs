//! Breakpoints and watches. Like all marks they belong to the session, so everyone in it sees each change at once.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use lanewise_debugger::BreakpointRequest;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::access::{InSession, Item, Markable, Readable};
use super::jobs::Wait;
use super::sessions::{MAX_NAME, Page, check_length};
use crate::app::App;
use crate::events::Change;
use crate::jobs::JobStatus;
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, Breakpoint, Watch};
use crate::store::{Mark, MarkKind, NewMark, Saved};

pub const MAX_EXPRESSION: usize = 4096;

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

pub(super) fn announce<T: Mark, R>(app: &App, session: i64, result: Result<R>) -> Result<R> {
    let what = match T::KIND {
        MarkKind::Breakpoints => Change::Breakpoints,
        MarkKind::Watches => Change::Watches,
        MarkKind::Snapshots => Change::Snapshots,
    };
    result.inspect(|_| app.events.changed(session, what))
}

/// Listing, reading and deleting are the same for both kinds.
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
        async fn $delete(State(app): State<App>, Markable(session, _): Markable, Path(item): Path<Item>) -> Result<StatusCode> {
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
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_breakpoints, add_breakpoint))
        .routes(routes!(get_breakpoint, change_breakpoint, delete_breakpoint))
        .routes(routes!(list_watches, add_watch))
        .routes(routes!(get_watch, change_watch, delete_watch))
}

async fn add<T: Mark>(app: &App, Markable(session, author): Markable, body: T) -> Result<Json<Saved<T>>> {
    announce::<T, _>(app, session.id, app.store.add_mark(session.id, &NewMark::new(&body, author)).await).map(Json)
}

pub(super) async fn change<T: Mark>(
    app: &App,
    Markable(session, _): Markable,
    item: Item,
    edit: impl FnOnce(&mut T) -> Result<()>,
) -> Result<Json<Saved<T>>> {
    announce::<T, _>(app, session.id, app.store.change_mark(session.id, item.id, edit).await).map(Json)
}

/// Sets a breakpoint, and counts it over the whole grid. One with the same line and condition is not set twice.
#[utoipa::path(post, path = "/sessions/{session}/breakpoints", tag = "marks", params(InSession, Wait),
    responses((status = OK, body = Saved<Breakpoint>), (status = ACCEPTED, body = JobStatus)))]
async fn add_breakpoint(
    editor: Markable,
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
    editor: Markable,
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
        Ok(())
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
async fn add_watch(State(app): State<App>, editor: Markable, Json(watch): Json<Watch>) -> Result<Json<Saved<Watch>>> {
    check_watch(Some(&watch.expression), watch.format.as_deref())?;
    add(&app, editor, watch).await
}

/// Changes a watch.
#[utoipa::path(patch, path = "/sessions/{session}/watches/{id}", tag = "marks", params(InSession, Item), responses((status = OK, body = Saved<Watch>)))]
async fn change_watch(
    State(app): State<App>,
    editor: Markable,
    Path(item): Path<Item>,
    Json(new): Json<WatchChange>,
) -> Result<Json<Saved<Watch>>> {
    check_watch(new.expression.as_deref(), new.format.as_deref())?;
    let edit = |watch: &mut Watch| {
        watch.expression = new.expression.unwrap_or(watch.expression.clone());
        watch.format = new.format.or(watch.format.take()).filter(|format| !format.is_empty());
        Ok(())
    };
    change(&app, editor, item, edit).await
}
