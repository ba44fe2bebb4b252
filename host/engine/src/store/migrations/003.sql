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
CREATE INDEX items_by_change ON items (lane, changed, updated_at);

-- `barred` is never empty while an item is ready, so that this index has every queue.
UPDATE items SET barred = char(10) WHERE barred = '' AND lane IN (SELECT key FROM lanes WHERE ready);
CREATE INDEX items_by_barred ON items (lane, barred, rank) WHERE barred != '';

-- The commit that an overridden change was made on. Only later commits can have spent it.
ALTER TABLE overrides ADD COLUMN base TEXT;

-- The repository's branch at `docket init`, if it had none of the usual default branches.
ALTER TABLE baselines ADD COLUMN branch TEXT;
