-- What Claude Code's status line was told of a plan's limits. Times are milliseconds since 1970.
CREATE TABLE quotas (
    window_minutes INTEGER NOT NULL,
    resets_at INTEGER NOT NULL,
    used_percent REAL NOT NULL,
    first_said INTEGER NOT NULL,
    PRIMARY KEY (window_minutes, resets_at, used_percent)
) STRICT, WITHOUT ROWID;
