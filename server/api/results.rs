//! A captured launch's replay, against what its program's own kernel wrote.

use axum::Json;
use lanewise_debugger::{Debugger, ResultsComparison};
use lanewise_launch::Results;
use lanewise_stored::Stored;
use utoipa_axum::routes;

use super::Routes;
use super::access::InSession;
use crate::config::mebibytes;
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, SessionRecorder};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(results))
}

/// How the replay differs from what the captured program's own kernel wrote.
#[utoipa::path(get, path = "/sessions/{session}/results", tag = "debugger", params(InSession),
    responses((status = OK, body = ResultsComparison)))]
async fn results(asked: Asked) -> Result<Json<ResultsComparison>> {
    let files = asked.app.store.data_files(asked.session.id).await?;
    let hash = files.into_iter().find(|(name, _)| name == Results::FILE).map(|(_, hash)| hash);
    let app = asked.app.clone();
    let compare = move |debugger: &Debugger, recorder: &SessionRecorder| {
        let read = |hash| {
            let max_bytes = mebibytes(app.config.max_buffer_mib);
            Results::from_bytes_within(&app.store.blobs.get(&hash)?, max_bytes).map_err(Problem::invalid)
        };
        debugger.compare_results(recorder, &hash.map(read).transpose()?.unwrap_or_default())
    };
    asked.ask(compare).await.map(Json)
}
