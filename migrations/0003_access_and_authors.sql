-- A link lasts only as long as its maker may share its session. Earlier links count as the owner's.
ALTER TABLE links ADD COLUMN maker INTEGER REFERENCES people;
UPDATE links SET maker = (SELECT owner FROM sessions WHERE sessions.id = links.session);
DELETE FROM links WHERE maker IN (SELECT id FROM people WHERE role IS NULL);
ALTER TABLE links ADD COLUMN can_mark INTEGER NOT NULL DEFAULT 0;

CREATE VIEW working_links AS
SELECT links.* FROM links JOIN sessions ON sessions.id = links.session JOIN people ON people.id = links.maker
WHERE people.role = 'administrator' OR (people.role NOT NULL AND people.id = sessions.owner);

-- Each signs one browser in, once.
CREATE TABLE sign_in_codes (
    hash TEXT PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    expires INTEGER NOT NULL
) STRICT;

-- Shown in place of the name of `author`: for a guest, and for the author of a mark that was imported.
ALTER TABLE marks ADD COLUMN author_name TEXT;
-- A snapshot's table, which is far larger than the rest of it.
ALTER TABLE marks ADD COLUMN table_blob TEXT;

CREATE VIEW named_blobs (session, blob) AS
SELECT id, program_blob FROM sessions
UNION ALL SELECT id, launch_blob FROM sessions
UNION ALL SELECT id, plan_blob FROM sessions
UNION ALL SELECT session, run_blob FROM runs
UNION ALL SELECT session, data_blob FROM data_files
UNION ALL SELECT session, buffer_blob FROM buffers
UNION ALL SELECT session, table_blob FROM marks WHERE table_blob NOT NULL;
