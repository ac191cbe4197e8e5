-- Columns named *_blob hold the hash of a file that was written before the row.
-- Ids are never reused, so a link never comes to mean something else.

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    -- NULL once the person is removed. The row stays, since their work still names them.
    role TEXT CHECK (role IN ('viewer', 'member', 'administrator'))
) STRICT;

-- Whoever holds the daemon's own token.
INSERT INTO people (id, name, role) VALUES (1, 'admin', 'administrator');

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person INTEGER NOT NULL REFERENCES people,
    hash TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
) STRICT;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner INTEGER NOT NULL REFERENCES people,
    parent INTEGER REFERENCES sessions ON DELETE SET NULL,
    name TEXT NOT NULL,
    visibility TEXT NOT NULL CHECK (visibility IN ('private', 'team')),
    kernel TEXT NOT NULL,
    language TEXT NOT NULL,
    engine TEXT NOT NULL,
    device TEXT NOT NULL,
    device_name TEXT NOT NULL,
    program_blob TEXT NOT NULL,
    launch_blob TEXT NOT NULL,
    plan_blob TEXT NOT NULL,
    -- The launch as written, in JSON. A captured launch has none.
    spec TEXT,
    -- The first run's, in JSON, so that a list of sessions opens no run.
    findings TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    opened TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
) STRICT;

CREATE INDEX sessions_by_parent ON sessions (parent);

-- The files that a launch's buffers were read from, which a fork reads again.
CREATE TABLE data_files (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name TEXT NOT NULL,
    data_blob TEXT NOT NULL,
    PRIMARY KEY (session, name)
) STRICT;

CREATE TABLE runs (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    request TEXT NOT NULL,
    -- A JSON list of the blocks that were traced with all their threads.
    blocks TEXT NOT NULL,
    run_blob TEXT NOT NULL,
    PRIMARY KEY (session, number)
) STRICT;

-- Breakpoints, watches and snapshots. `body` is the JSON that the API gives back.
CREATE TABLE marks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('breakpoints', 'watches', 'snapshots')),
    author INTEGER NOT NULL REFERENCES people,
    body TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
) STRICT;

CREATE INDEX marks_by_session ON marks (session, kind);

CREATE TABLE links (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    hash TEXT NOT NULL UNIQUE,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
) STRICT;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- A person's id, or minus the id of a guest's link.
    owner INTEGER NOT NULL,
    status TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
) STRICT;
