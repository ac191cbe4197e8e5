//! The debugger's questions, one route each. None changes what people see of a session.

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use lanewise_debugger::*;
use lanewise_launch::Array;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::access::{InSession, Readable};
use super::create::Upload;
use super::jobs::Wait;
use super::{Caller, Routes};
use crate::allocator::hand_over;
use crate::app::App;
use crate::jobs::JobStatus;
use crate::problem::{Problem, Result};
use crate::sessions::{Asked, Breakpoint, SessionRecorder};

const MAX_STEP_BREAKPOINTS: usize = 1000;

/// Of the session in the path, which the caller may read.
impl FromRequestParts<App> for Asked {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Readable(session) = Readable::from_request_parts(parts, app).await?;
        Ok(Self {
            app: app.clone(),
            job: parts.extensions.get().cloned().expect("every guarded route is tracked"),
            session,
        })
    }
}

/// For a body that is JSON already.
pub fn json_reply(json: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json.into()).into_response()
}

impl Asked {
    /// Stops when the client goes. An answer can be large, so it too is written off the threads that serve requests.
    async fn answer<T: Serialize>(
        &self,
        question: impl FnOnce(&Debugger, &SessionRecorder) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response> {
        let as_json = |debugger: &Debugger, recorder: &SessionRecorder| {
            Ok(hand_over(serde_json::to_vec(&question(debugger, recorder)?).map_err(Problem::internal)?))
        };
        self.ask_until(&self.job.abandonment, as_json).await.map(json_reply)
    }
}

/// For the questions that are a method of the debugger and nothing more.
macro_rules! questions {
    ($(#[doc = $summary:literal] $path:literal $method:ident($request:ident) -> $reply:ident;)*) => {
        $(
            #[doc = $summary]
            #[utoipa::path(post, path = $path, tag = "debugger", params(InSession, Wait), request_body = $request,
                responses((status = OK, body = $reply), (status = ACCEPTED, body = JobStatus)))]
            async fn $method(asked: Asked, Json(request): Json<$request>) -> Result<Response> {
                asked.answer(move |debugger, recorder| debugger.$method(recorder, &request)).await
            }
        )*

        fn plain_routes() -> Routes {
            Routes::new()$(.routes(routes!($method)))*
        }
    };
}

questions! {
    /// A thread's arrival at a line.
    "/sessions/{session}/locate" locate(LocateRequest) -> Stop;
    /// A moment, perhaps seen from another thread, block or pass. An empty body gives where the session opens.
    "/sessions/{session}/focus" focus(FocusRequest) -> Stop;
    /// Expressions in every thread of a block.
    "/sessions/{session}/evaluate" evaluate(EvaluateRequest) -> Table;
    /// Expressions at every arrival at a line.
    "/sessions/{session}/hits" hits(HitsRequest) -> Hits;
    /// Counts a breakpoint over the whole grid without keeping it.
    "/sessions/{session}/count" count_breakpoint(BreakpointRequest) -> BreakpointCount;
    /// The elements of a buffer that differ from what was expected.
    "/sessions/{session}/differences" differences(DifferencesRequest) -> Differences;
    /// A whole buffer in at most 128 by 256 tiles.
    "/sessions/{session}/picture" picture(PictureRequest) -> Picture;
    /// The assignment that gave a value, with its operands.
    "/sessions/{session}/origin" origin(OriginRequest) -> Origin;
    /// The store that made a buffer's element, in whichever block that was.
    "/sessions/{session}/writer" writer(WriterRequest) -> Origin;
    /// Moves to the next or the last write of a variable or an address.
    "/sessions/{session}/watch" watch(WatchRequest) -> Watched;
    /// Every write of a variable or an address in a block.
    "/sessions/{session}/writes" writes(WritesRequest) -> Writes;
    /// A matrix that a warp holds, with the lane of each element.
    "/sessions/{session}/matrices" matrices(MatricesRequest) -> Matrices;
    /// What each warp of a block did over time.
    "/sessions/{session}/timeline" timeline(TimelineRequest) -> Timeline;
    /// The first place where two threads part.
    "/sessions/{session}/compare-threads" compare_threads(CompareThreadsRequest) -> ThreadComparison;
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct OfBuffer {
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Stretch {
    start: Option<usize>,
    count: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Sought {
    /// Keep the lines that have this text, in any case.
    search: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct BufferView {
    /// Take every so-manyth element.
    stride: Option<u64>,
    /// As this moment's thread can know it, rather than after the run.
    moment: Option<String>,
    /// As it was at the launch.
    before: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Tolerance {
    /// A float matches within `absolute + relative * |expected|`. By default 0 and 1e-5.
    absolute: Option<f64>,
    relative: Option<f64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Step {
    /// Where `continue` stops. By default, at the session's enabled breakpoints.
    pub breakpoints: Option<Vec<BreakpointRequest>>,
    #[serde(flatten)]
    pub request: StepRequest,
}

#[derive(Deserialize, ToSchema)]
struct CompareSessions {
    /// The other session. By default, the one that this was forked from.
    other: Option<i64>,
    #[serde(flatten)]
    request: CompareRunsRequest,
}

#[derive(Deserialize, ToSchema)]
struct Follow {
    /// A session with a good run. The chain then goes through the operands that differ from that one's.
    against: Option<i64>,
    #[serde(flatten)]
    request: FollowRequest,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionLink {
    pub session: i64,
    #[serde(flatten)]
    pub link: ChainLink,
}

/// From the symptom to where it began.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Chain {
    pub chain: Vec<SessionLink>,
}

#[derive(Serialize, ToSchema)]
struct Lines {
    files: Vec<FileHits>,
}

pub fn routes() -> Routes {
    plain_routes()
        .routes(routes!(step))
        .routes(routes!(follow))
        .routes(routes!(compare_runs))
        .routes(routes!(line_hits))
        .routes(routes!(output))
        .routes(routes!(printed_lines))
        .routes(routes!(buffer))
        .routes(routes!(differences_from_npy))
}

/// Moves one thread forwards or backwards.
#[utoipa::path(post, path = "/sessions/{session}/step", tag = "debugger", params(InSession, Wait),
    responses((status = OK, body = Stop), (status = ACCEPTED, body = JobStatus)))]
async fn step(asked: Asked, Json(Step { breakpoints, request }): Json<Step>) -> Result<Response> {
    let breakpoints = match breakpoints {
        Some(given) if given.len() > MAX_STEP_BREAKPOINTS => {
            return Err(Problem::invalid(format!("a step takes at most {MAX_STEP_BREAKPOINTS} breakpoints")));
        }
        None if matches!(request.action, StepAction::Continue | StepAction::BackContinue) => {
            let all = asked.app.store.all_marks::<Breakpoint>(asked.session.id).await?;
            all.iter()
                .map(|saved| &saved.body)
                .filter(|breakpoint| breakpoint.enabled)
                .map(Breakpoint::request)
                .collect()
        }
        given => given.unwrap_or_default(),
    };
    asked.answer(move |debugger, recorder| debugger.step(recorder, &request, &breakpoints)).await
}

/// How this session's run differs from another's, and where the two part.
#[utoipa::path(post, path = "/sessions/{session}/compare-runs", tag = "debugger", params(InSession, Wait),
    responses((status = OK, body = RunComparison), (status = ACCEPTED, body = JobStatus)))]
async fn compare_runs(
    asked: Asked,
    Extension(caller): Extension<Caller>,
    Json(CompareSessions { other, request }): Json<CompareSessions>,
) -> Result<Response> {
    let other =
        other.or(asked.session.parent).ok_or_else(|| Problem::invalid("name the `other` session to compare with"))?;
    let other = caller.readable(&asked.app, other).await?;
    let compare = move |debugger: &Debugger, recorder: &SessionRecorder| {
        let other = recorder.beside(other)?;
        debugger.compare_runs(recorder, other.debugger(), &other, &request)
    };
    asked.answer(compare).await
}

/// Follows a NaN, an infinity, an unwritten value, a bad index or a mismatch back to where it began.
#[utoipa::path(post, path = "/sessions/{session}/follow", tag = "debugger", params(InSession, Wait),
    responses((status = OK, body = Chain), (status = ACCEPTED, body = JobStatus)))]
async fn follow(
    asked: Asked,
    Extension(caller): Extension<Caller>,
    Json(Follow { against, request }): Json<Follow>,
) -> Result<Response> {
    let good = match against {
        Some(good) => Some(caller.readable(&asked.app, good).await?),
        None => None,
    };
    let session = asked.session.clone();
    let program = caller.program_of(&asked.app, &session).await?;
    let follow = move |debugger: &Debugger, recorder: &SessionRecorder| {
        let trail = match good.map(|good| recorder.beside(good)).transpose()? {
            Some(good) => {
                Trail { links: debugger.follow_mismatch(recorder, good.debugger(), &good, &request)?, inflow: None }
            }
            None => debugger.follow(recorder, &request)?,
        };
        let links = match program {
            Some(program) => program.extend(recorder, &session, trail)?,
            None => trail.links.into_iter().map(|link| (session.id, link)).collect(),
        };
        Ok(Chain { chain: links.into_iter().map(|(session, link)| SessionLink { session, link }).collect() })
    };
    asked.answer(follow).await
}

/// The lines that have code, and how often each ran over the whole grid.
#[utoipa::path(get, path = "/sessions/{session}/lines", tag = "debugger", params(InSession), responses((status = OK, body = Lines)))]
async fn line_hits(asked: Asked) -> Result<Response> {
    asked.answer(|debugger, recorder| Ok(Lines { files: debugger.line_hits(recorder)? })).await
}

/// What the kernel printed.
#[utoipa::path(get, path = "/sessions/{session}/output", tag = "debugger", params(InSession, Stretch), responses((status = OK, body = Output)))]
async fn output(asked: Asked, Query(Stretch { start, count }): Query<Stretch>) -> Result<Response> {
    asked.answer(move |debugger, recorder| debugger.output(recorder, start.unwrap_or(0), count.unwrap_or(1000))).await
}

/// What the kernel printed, with each thread's calls joined into whole lines.
#[utoipa::path(get, path = "/sessions/{session}/output/lines", tag = "debugger", params(InSession, Stretch, Sought), responses((status = OK, body = Output)))]
async fn printed_lines(
    asked: Asked,
    Query(Stretch { start, count }): Query<Stretch>,
    Query(Sought { search }): Query<Sought>,
) -> Result<Response> {
    let search = search.unwrap_or_default();
    asked
        .answer(move |debugger, recorder| {
            debugger.printed_lines(recorder, &search, start.unwrap_or(0), count.unwrap_or(1000))
        })
        .await
}

/// Elements of a buffer, a device variable or a shared array.
#[utoipa::path(get, path = "/sessions/{session}/buffers/{name}", tag = "debugger", params(InSession, OfBuffer, Stretch, BufferView, Wait),
    responses((status = OK, body = BufferPage), (status = ACCEPTED, body = JobStatus)))]
async fn buffer(
    asked: Asked,
    Path(OfBuffer { name }): Path<OfBuffer>,
    Query(stretch): Query<Stretch>,
    Query(view): Query<BufferView>,
) -> Result<Response> {
    let start = stretch.start.unwrap_or(0) as u64;
    let count = stretch.count.map(|count| count as u64);
    let request = BufferRequest {
        name,
        start,
        count,
        stride: view.stride,
        moment: view.moment,
        before: view.before == Some(true),
    };
    asked.answer(move |debugger, recorder| debugger.buffer(recorder, &request)).await
}

/// The elements of a buffer that differ from those of the .npy file in the body.
#[utoipa::path(post, path = "/sessions/{session}/buffers/{name}/differences", tag = "debugger", params(InSession, OfBuffer, Stretch, Tolerance),
    request_body(content_type = "application/octet-stream"), responses((status = OK, body = Differences)))]
async fn differences_from_npy(
    asked: Asked,
    Path(OfBuffer { name }): Path<OfBuffer>,
    Query(Stretch { start, count }): Query<Stretch>,
    Query(Tolerance { absolute, relative }): Query<Tolerance>,
    Upload(file): Upload,
) -> Result<Response> {
    // Were the question to free the upload, it would seem to have kept that much less.
    let borrowed = file.clone();
    let compare = move |debugger: &Debugger, recorder: &SessionRecorder| {
        let array = Array::from_npy(&borrowed)
            .map_err(|reason| Error::Invalid(format!("cannot read the expected array: {reason}")))?;
        let expected = debugger.expected_elements(recorder, &name, &array)?;
        debugger.differences(
            recorder,
            &DifferencesRequest { name, expected, absolute, relative, start: start.unwrap_or(0), count },
        )
    };
    asked.answer(compare).await
}
