-- One run of a whole program. Its history lists every launch and copy, and its sessions are the launches that were kept.
CREATE TABLE programs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    history_blob TEXT NOT NULL
) STRICT;

ALTER TABLE sessions ADD COLUMN program INTEGER REFERENCES programs;
-- The number of its launch among the history's steps.
ALTER TABLE sessions ADD COLUMN program_step INTEGER;
CREATE INDEX sessions_by_program ON sessions (program);

-- Such a link also opens the program's other sessions.
ALTER TABLE links ADD COLUMN program INTEGER REFERENCES programs ON DELETE CASCADE;

CREATE TRIGGER programs_end_with_their_sessions AFTER DELETE ON sessions
WHEN old.program NOT NULL AND NOT EXISTS (SELECT 1 FROM sessions WHERE program = old.program)
BEGIN
    DELETE FROM programs WHERE id = old.program;
END;

DROP VIEW named_blobs;
CREATE VIEW named_blobs (session, blob) AS
SELECT id, program_blob FROM sessions
UNION ALL SELECT id, launch_blob FROM sessions
UNION ALL SELECT id, plan_blob FROM sessions
UNION ALL SELECT session, run_blob FROM runs
UNION ALL SELECT session, data_blob FROM data_files
UNION ALL SELECT session, buffer_blob FROM buffers
UNION ALL SELECT session, table_blob FROM marks WHERE table_blob NOT NULL
UNION ALL SELECT sessions.id, history_blob FROM sessions JOIN programs ON programs.id = program;
