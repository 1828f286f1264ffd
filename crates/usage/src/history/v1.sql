-- "ABch", by which the file is told from another program's database.
PRAGMA application_id = 0x41426368;

-- A row is one reading of one session's files. Its last three columns are packed JSON.
CREATE TABLE records (
    -- A hash of the files' paths, and of the session's key where a file holds several.
    id INTEGER PRIMARY KEY,
    -- The first of those paths.
    path TEXT NOT NULL,
    -- The build that read them.
    reader TEXT NOT NULL,
    -- Where the status line has left off in a large session, which may have grown since.
    bookmark BLOB,
    -- The files, their stamps, and the record's outline.
    entry BLOB NOT NULL,
    record BLOB NOT NULL
) STRICT;
CREATE INDEX by_path ON records (path);
CREATE INDEX bookmarked ON records (path) WHERE bookmark IS NOT NULL;

-- Hashes of the requests and records that are never to be stored again.
CREATE TABLE forgotten (fingerprint INTEGER PRIMARY KEY) STRICT;

-- The days since 1970 on which all sessions were looked at.
CREATE TABLE looks (day INTEGER PRIMARY KEY) STRICT;
