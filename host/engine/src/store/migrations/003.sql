-- A journal row's `input` that starts with a zero byte is a difference, and needs these two tables.
-- The related records that each record's latest decision saw.
CREATE TABLE last_related (
    item INTEGER PRIMARY KEY,
    body BLOB NOT NULL
) STRICT;

-- What records have shown to other records' decisions.
CREATE TABLE shown (
    digest INTEGER PRIMARY KEY,
    item   INTEGER NOT NULL,
    body   BLOB NOT NULL
) STRICT;

-- Equal for ledger records that inform one record and look the same to it. 0 for other links.
ALTER TABLE links ADD COLUMN likeness INTEGER NOT NULL DEFAULT 0;
UPDATE links SET likeness = coalesce((SELECT likeness(body) FROM items WHERE key = watched), 0) WHERE informs;
CREATE INDEX links_by_likeness ON links (item, likeness, watched);

-- Lists go by keys and journal rows, because a clock can be set back.
DROP INDEX items_by_rank;
DROP INDEX items_by_update;
CREATE INDEX items_by_rank ON items (lane, rank);
CREATE INDEX items_by_update ON items (lane, changed, updated_at);

-- `barred` is never empty while an item is ready, so that this index has every queue.
UPDATE items SET barred = char(10) WHERE barred = '' AND lane IN (SELECT key FROM lanes WHERE ready);
CREATE INDEX items_by_barred ON items (lane, barred, rank) WHERE barred != '';

-- The commit that an overridden change was made on. Only later commits can have spent it.
ALTER TABLE overrides ADD COLUMN base TEXT;

-- The repository's branch at `docket init`, if it had none of the usual default branches.
ALTER TABLE baselines ADD COLUMN branch TEXT;

-- What a reviewer has been sent of a long revision, as a JSON array of byte ranges. `text` is empty for the
-- revision's own diff, and otherwise names a comparison with an earlier one.
CREATE TABLE sent (
    item     INTEGER NOT NULL,
    who      TEXT NOT NULL,
    revision INTEGER NOT NULL,
    text     TEXT NOT NULL,
    spans    TEXT NOT NULL,
    PRIMARY KEY (item, who, revision, text)
) STRICT, WITHOUT ROWID;

-- An open review is listed for each author whom it does not await, as `proposer:` and the author's id.
INSERT OR IGNORE INTO awaits
SELECT value, FALSE, items.project, items.key
FROM lanes CROSS JOIN items ON lane = lanes.key CROSS JOIN json_each(waiting_proposers(body))
WHERE kind = 'review' AND NOT closed;

-- An open review watches its task.
INSERT OR IGNORE INTO links
SELECT watched, item, FALSE, 0
FROM lanes CROSS JOIN items ON lane = lanes.key CROSS JOIN links ON watched = items.key
WHERE kind = 'review' AND NOT closed AND informs;

-- A record left this caller's inbox by another's act, at this version and journal row.
CREATE TABLE notices (
    item    INTEGER NOT NULL,
    who     TEXT NOT NULL,
    project INTEGER NOT NULL,
    version INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    seen    INTEGER NOT NULL,
    PRIMARY KEY (item, who)
) STRICT, WITHOUT ROWID;
CREATE INDEX notices_by_caller ON notices (who, seen, project, changed);

-- The `paths` that a review's change was last narrowed to, as a JSON array. Its next revision keeps them.
CREATE TABLE narrowings (
    item  INTEGER PRIMARY KEY,
    paths TEXT NOT NULL
) STRICT;

-- The commands that the human has set as a project's checks. `definition` is JSON.
CREATE TABLE checks (
    project    INTEGER NOT NULL,
    name       TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- The command that prepares each of a project's worktrees, as a JSON array.
CREATE TABLE set_ups (
    project   INTEGER PRIMARY KEY,
    command   TEXT NOT NULL,
    sandboxed INTEGER NOT NULL,
    set_at    INTEGER NOT NULL,
    variables TEXT NOT NULL
) STRICT;

-- What came of running a check on a tree. `item` and `revision` are null for a run that someone asked for, `stamp` for
-- a result that is not to be used again, and `log` once newer runs have taken its room.
CREATE TABLE check_runs (
    key      INTEGER PRIMARY KEY,
    project  INTEGER NOT NULL,
    item     INTEGER,
    revision INTEGER,
    is_base  INTEGER NOT NULL,
    name     TEXT NOT NULL,
    tree     TEXT NOT NULL,
    stamp    TEXT,
    outcome  TEXT NOT NULL,
    summary  TEXT NOT NULL,
    at       INTEGER NOT NULL,
    took_ms  INTEGER NOT NULL,
    excerpt  TEXT NOT NULL,
    log      TEXT
) STRICT;
CREATE INDEX check_runs_by_project ON check_runs (project);
CREATE INDEX check_runs_by_tree ON check_runs (tree);
CREATE INDEX check_runs_by_item ON check_runs (item);
CREATE INDEX check_runs_with_log ON check_runs (project) WHERE log IS NOT NULL;
