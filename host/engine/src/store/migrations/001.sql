-- Times are milliseconds since 1970, UTC.

CREATE TABLE projects (
    key       INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    name      TEXT NOT NULL,
    -- The name in lower case.
    folded    TEXT NOT NULL,
    directory TEXT,
    -- The project whose rules apply until this one has its own.
    parent    INTEGER,
    regime    INTEGER
) STRICT;
CREATE INDEX projects_by_name ON projects (folded);

-- The ways to find a project: its repository, its directory, a label, or an id from a config file.
CREATE TABLE anchors (
    anchor  TEXT PRIMARY KEY,
    project INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Each change of a project's rules is a new row. A null policy is the built-in one.
CREATE TABLE regimes (
    key      INTEGER PRIMARY KEY,
    project  INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    actor    TEXT NOT NULL,
    summary  TEXT NOT NULL,
    policy   TEXT,
    settings TEXT NOT NULL,
    rules    TEXT NOT NULL
) STRICT;

CREATE TABLE components (
    hash    TEXT PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;

-- A lane holds the items that no filter can tell apart. Lists merge lanes and counts add them up,
-- so neither gets slower as the store grows.
CREATE TABLE lanes (
    key      INTEGER PRIMARY KEY,
    project  INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    ready    INTEGER NOT NULL,
    closed   INTEGER NOT NULL,
    status   TEXT NOT NULL,
    category TEXT NOT NULL,
    count    INTEGER NOT NULL,
    UNIQUE (project, kind, ready, closed, status, category)
) STRICT;

-- `body` is the whole record as JSON. The other columns repeat what queries need.
CREATE TABLE items (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL,
    project    INTEGER NOT NULL,
    lane       INTEGER NOT NULL,
    rank       INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    due_at     INTEGER,
    -- The journal row of its latest event.
    changed    INTEGER NOT NULL,
    barred     TEXT NOT NULL,
    -- A JSON array, or null for none.
    locks      TEXT,
    issue_number INTEGER,
    body       TEXT NOT NULL,
    UNIQUE (id, project)
) STRICT;
CREATE INDEX items_by_rank ON items (lane, rank, created_at);
CREATE INDEX items_by_update ON items (lane, updated_at, id);
CREATE INDEX items_by_due ON items (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX items_by_issue ON items (project, issue_number) WHERE issue_number IS NOT NULL;

CREATE TABLE links (
    item    INTEGER NOT NULL,
    watched INTEGER NOT NULL,
    -- Whether it is the watched record that says so. Both may.
    informs INTEGER NOT NULL,
    PRIMARY KEY (item, watched, informs)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_watched ON links (watched);

-- The paths of claimed items, as a JSON array.
CREATE TABLE locks (
    project INTEGER NOT NULL,
    item    INTEGER NOT NULL,
    paths   TEXT NOT NULL,
    PRIMARY KEY (project, item)
) STRICT, WITHOUT ROWID;

CREATE TABLE awaits (
    who     TEXT NOT NULL,
    held    INTEGER NOT NULL,
    project INTEGER NOT NULL,
    item    INTEGER NOT NULL,
    PRIMARY KEY (who, held, project, item)
) STRICT, WITHOUT ROWID;

CREATE TABLE flawed (
    project  INTEGER NOT NULL,
    blocking INTEGER NOT NULL,
    item     INTEGER NOT NULL,
    PRIMARY KEY (project, blocking, item)
) STRICT, WITHOUT ROWID;

-- Ledger records' words in lower case, kept narrow so that a search can scan them.
CREATE TABLE entry_text (
    project INTEGER NOT NULL,
    item    INTEGER NOT NULL,
    text    TEXT NOT NULL,
    PRIMARY KEY (project, item)
) STRICT, WITHOUT ROWID;

CREATE TABLE counters (
    project INTEGER NOT NULL,
    prefix  TEXT NOT NULL,
    last    INTEGER NOT NULL,
    PRIMARY KEY (project, prefix)
) STRICT, WITHOUT ROWID;

-- Revisions that a later one replaced, when the item reached version `until`.
CREATE TABLE revisions (
    item   INTEGER NOT NULL,
    number INTEGER NOT NULL,
    until  INTEGER NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (item, number)
) STRICT;

-- Diffs, and the files that they were tried against.
CREATE TABLE blobs (
    key     INTEGER PRIMARY KEY,
    project INTEGER NOT NULL,
    hash    TEXT NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (hash, project)
) STRICT;

CREATE TABLE item_blobs (
    item INTEGER NOT NULL,
    blob INTEGER NOT NULL,
    PRIMARY KEY (item, blob)
) STRICT, WITHOUT ROWID;

CREATE TABLE messages (
    key      INTEGER PRIMARY KEY,
    item     INTEGER NOT NULL,
    id       TEXT NOT NULL,
    version  INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    sender   TEXT NOT NULL,
    side     TEXT NOT NULL,
    round    INTEGER NOT NULL,
    path     TEXT,
    line     INTEGER,
    metadata TEXT,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_item ON messages (item);

-- One row for each event, or one with a null `event` for a decision that had none. A decision's
-- first row has `input`: its context, snapshot and command, in postcard encoding.
CREATE TABLE journal (
    key        INTEGER PRIMARY KEY,
    project    INTEGER NOT NULL,
    item       INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    at         INTEGER NOT NULL,
    actor      TEXT NOT NULL,
    actor_name TEXT NOT NULL,
    command    TEXT NOT NULL,
    policy     TEXT NOT NULL,
    event      TEXT,
    label      TEXT,
    old_status TEXT,
    new_status TEXT,
    details    TEXT,
    input      BLOB
) STRICT;
CREATE INDEX journal_by_item ON journal (item);
CREATE INDEX journal_by_project ON journal (project);

CREATE TABLE refusals (
    key        INTEGER PRIMARY KEY,
    project    INTEGER NOT NULL,
    item       INTEGER,
    at         INTEGER NOT NULL,
    actor_name TEXT NOT NULL,
    command    TEXT NOT NULL,
    code       TEXT NOT NULL,
    message    TEXT NOT NULL,
    rule       TEXT,
    monitor    INTEGER NOT NULL,
    -- As in the journal, for commands that can be replayed without their free text.
    input      BLOB
) STRICT;

CREATE TABLE samples (
    project INTEGER NOT NULL,
    name    TEXT NOT NULL,
    count   INTEGER NOT NULL,
    total   REAL NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- Idempotency keys, and digests of the requests that came with them.
CREATE TABLE receipts (
    project INTEGER NOT NULL,
    token   TEXT NOT NULL,
    request TEXT NOT NULL,
    actor   TEXT NOT NULL,
    item    INTEGER NOT NULL,
    reply   TEXT NOT NULL,
    PRIMARY KEY (project, token, request)
) STRICT, WITHOUT ROWID;

CREATE TABLE seen (
    item    INTEGER NOT NULL,
    who     TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (item, who)
) STRICT, WITHOUT ROWID;

-- What set_working_directory said, for HTTP connections.
CREATE TABLE connections (
    id        TEXT PRIMARY KEY,
    directory TEXT NOT NULL,
    used_at   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
    hash       TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    -- A JSON array of project keys, or null for all.
    projects   TEXT,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;

-- What the runner starts for a role: a preset with more arguments, or a whole command.
CREATE TABLE runners (
    project   INTEGER NOT NULL,
    role      TEXT NOT NULL,
    preset    TEXT,
    -- A JSON array.
    arguments TEXT NOT NULL,
    max       INTEGER NOT NULL,
    idle_s    INTEGER NOT NULL,
    set_at    INTEGER NOT NULL,
    failures  INTEGER NOT NULL,
    retry_at  INTEGER NOT NULL,
    PRIMARY KEY (project, role)
) STRICT, WITHOUT ROWID;

CREATE TABLE agents (
    name       TEXT PRIMARY KEY,
    project    INTEGER NOT NULL,
    role       TEXT NOT NULL,
    stage      TEXT NOT NULL,
    reason     TEXT,
    -- The hash of its token.
    token      TEXT UNIQUE,
    pid        INTEGER,
    birth      TEXT,
    worktree   TEXT,
    kept       TEXT,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX agents_living ON agents (started_at) WHERE ended_at IS NULL;
CREATE INDEX journal_by_agent ON journal (actor) WHERE actor GLOB 'runner:*';

-- The paths that each open or approved review touches.
CREATE TABLE review_paths (
    project INTEGER NOT NULL,
    path    TEXT NOT NULL,
    item    INTEGER NOT NULL,
    PRIMARY KEY (project, path, item)
) STRICT, WITHOUT ROWID;

-- What the human let past the gate. `old` and `new` are a mode and a git object, or empty for no file.
CREATE TABLE overrides (
    key     INTEGER PRIMARY KEY,
    project INTEGER NOT NULL,
    path    TEXT NOT NULL,
    old     TEXT NOT NULL,
    new     TEXT NOT NULL,
    at      INTEGER NOT NULL,
    actor   TEXT NOT NULL,
    reason  TEXT NOT NULL
) STRICT;
CREATE INDEX overrides_by_path ON overrides (project, path);

-- Git blobs that Docket itself wrote.
CREATE TABLE generated (
    project INTEGER NOT NULL,
    path    TEXT NOT NULL,
    blob_id TEXT NOT NULL,
    PRIMARY KEY (project, path, blob_id)
) STRICT, WITHOUT ROWID;

-- The tips of a repository before `docket init`, as a JSON array.
CREATE TABLE baselines (
    key     INTEGER PRIMARY KEY,
    project INTEGER NOT NULL UNIQUE,
    commits TEXT NOT NULL
) STRICT;

-- The dashboard's sign-in links, and the sessions that they became, which have a `key`.
CREATE TABLE sign_ins (
    hash       TEXT PRIMARY KEY,
    key        TEXT,
    token      TEXT,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
