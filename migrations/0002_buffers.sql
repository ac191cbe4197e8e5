-- The large allocations of a session's launch. Its own file names them too; these rows are for the collector.
CREATE TABLE buffers (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    buffer_blob TEXT NOT NULL,
    PRIMARY KEY (session, buffer_blob)
) STRICT;
