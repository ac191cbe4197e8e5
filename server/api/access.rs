//! Who may do what. A handler states its need as an argument, which is checked before any body is read.

use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use serde::Deserialize;
use utoipa::IntoParams;

use super::Caller;
use crate::app::App;
use crate::jobs::Job;
use crate::problem::{Problem, Result};
use crate::store::{Author, Link, Person, Role, SessionRow, Visibility};

/// Anyone with a personal token.
pub struct Viewer(pub Person);
pub struct Member(pub Person);
pub struct Administrator;
/// The session in the path, for someone who may open it.
pub struct Readable(pub SessionRow);
/// The same, for someone who may leave marks on it.
pub struct Markable(pub SessionRow, pub Author);
/// The same, for a member, who may also fork it.
pub struct Editable(pub SessionRow, pub Person);
/// The same, for its owner or an administrator.
pub struct Owned(pub SessionRow);

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it documents the parameter that the extractors above read")]
pub struct InSession {
    pub session: i64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Item {
    pub id: i64,
}

impl Caller {
    fn sees_as_person(&self, session: &SessionRow) -> bool {
        self.person.as_ref().is_some_and(|person| {
            person.role == Role::Administrator || person.id == session.owner || session.visibility == Visibility::Team
        })
    }

    /// The link that gives the most.
    fn link_to(&self, session: &SessionRow) -> Option<&Link> {
        let opens =
            |link: &&Link| link.session == session.id || link.program.is_some() && link.program == session.program;
        self.links.iter().filter(opens).max_by_key(|link| link.can_mark)
    }

    /// The secret of the link without which the caller could not open the session.
    pub fn needed_link(&self, session: &SessionRow) -> Option<String> {
        self.link_to(session).filter(|_| !self.sees_as_person(session))?.secret.clone()
    }

    pub fn may_read(&self, session: &SessionRow) -> bool {
        self.sees_as_person(session) || self.link_to(session).is_some()
    }

    /// Whose marks the caller's would be, if they may leave any.
    pub fn author_in(&self, session: &SessionRow) -> Option<Author> {
        let link = self.link_to(session).filter(|link| link.can_mark);
        match &self.person {
            Some(person) if self.may_edit(session) || link.is_some() => Some(Author { id: person.id, name: None }),
            _ => link.map(|link| Author { id: link.maker, name: Some(self.name().to_owned()) }),
        }
    }

    pub fn may_edit(&self, session: &SessionRow) -> bool {
        self.has_role(Role::Member) && self.sees_as_person(session)
    }

    pub fn may_manage(&self, session: &SessionRow) -> bool {
        self.has_role(Role::Administrator) || (self.has_role(Role::Member) && self.key() == session.owner)
    }

    /// A session that the caller may not open looks like one that does not exist.
    pub async fn readable(&self, app: &App, id: i64) -> Result<SessionRow> {
        let session = app.store.session(id).await?;
        if self.may_read(&session) { Ok(session) } else { Err(Problem::not_found(format!("session {id}"))) }
    }
}

fn caller(parts: &Parts) -> &Caller {
    parts.extensions.get().expect("every guarded route is authenticated")
}

fn person(parts: &Parts, role: Role, refusal: &str) -> Result<Person> {
    caller(parts).person.clone().filter(|person| person.role >= role).ok_or_else(|| Problem::forbidden(refusal))
}

macro_rules! extractors {
    ($($name:ident => |$parts:ident, $app:pat_param| $check:expr;)*) => {$(
        impl FromRequestParts<App> for $name {
            type Rejection = Problem;

            async fn from_request_parts($parts: &mut Parts, $app: &App) -> Result<Self> {
                $check
            }
        }
    )*};
}

extractors! {
    Viewer => |parts, _| person(parts, Role::Viewer, "a link opens only its own session").map(Self);
    Member => |parts, _| person(parts, Role::Member, "only members may do this").map(Self);
    Administrator => |parts, _| person(parts, Role::Administrator, "only administrators may do this").map(|_| Self);
    Readable => |parts, app| readable(parts, app).await.map(Self);
    Markable => |parts, app| {
        let session = readable(parts, app).await?;
        let author = caller(parts).author_in(&session);
        Ok(Self(session, author.ok_or_else(|| Problem::forbidden("you may read this session, but not change it"))?))
    };
    Editable => |parts, app| {
        let session = readable(parts, app).await?;
        let editor = caller(parts).person.clone().filter(|_| caller(parts).may_edit(&session));
        Ok(Self(session, editor.ok_or_else(|| Problem::forbidden("only members who can open this session may run it again"))?))
    };
    Owned => |parts, app| match readable(parts, app).await? {
        session if caller(parts).may_manage(&session) => Ok(Self(session)),
        _ => Err(Problem::forbidden("only the session's owner or an administrator may do this")),
    };
}

async fn readable(parts: &mut Parts, app: &App) -> Result<SessionRow> {
    let parameters =
        RawPathParams::from_request_parts(parts, app).await.map_err(|_| Problem::not_found("such session"))?;
    let text = parameters.iter().find(|&(name, _)| name == "session").map_or("", |(_, text)| text);
    let id = text.parse().map_err(|_| Problem::not_found(format!("session {text:.40}")))?;
    let session = caller(parts).readable(app, id).await?;
    parts.extensions.get::<Arc<Job>>().inspect(|job| job.set_session(id));
    Ok(session)
}
