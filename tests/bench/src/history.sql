-- Adds one copy of every closed review for each row of `copies`, each copy a day older than the last.
-- A copy shares its original's diff, and its journal rows leave out the input for a replay, which no list reads.

CREATE TEMP TABLE originals AS
SELECT items.* FROM items JOIN lanes ON lanes.key = lane WHERE closed ORDER BY items.key;

CREATE TEMP TABLE shifts AS
SELECT number,
       number * (SELECT max(key) FROM items) AS item,
       number * (SELECT max(key) FROM journal) AS journal,
       number * 86400000 AS time
FROM copies;

INSERT INTO items (key, id, project, lane, rank, created_at, updated_at, changed, barred, body)
SELECT key + item, printf('%.28s%08x', id, number), project, lane, rank, created_at - time, updated_at - time,
       changed + journal, barred,
       -- A record's bytes begin with its id's length and its id.
       CAST(x'24' || printf('%.28s%08x', id, number) || substr(body, 38) AS BLOB)
FROM shifts CROSS JOIN originals;

CREATE TEMP TABLE events AS
SELECT key, project, item, version, at, actor, actor_name, command, policy, event, label, old_status, new_status, details
FROM journal WHERE item IN (SELECT key FROM originals) ORDER BY key;
INSERT INTO journal
SELECT key + journal, project, events.item + shifts.item, version, at - time, actor, actor_name, command, policy,
       event, label, old_status, new_status, details, NULL
FROM shifts CROSS JOIN events;

CREATE TEMP TABLE said AS SELECT * FROM messages WHERE item IN (SELECT key FROM originals);
INSERT INTO messages
SELECT NULL, said.item + shifts.item, printf('%.28s%08x', id, number), version, at - time, sender, side, round,
       path, line, metadata, body
FROM shifts CROSS JOIN said;

CREATE TEMP TABLE replaced AS SELECT * FROM revisions WHERE item IN (SELECT key FROM originals);
INSERT INTO revisions SELECT replaced.item + shifts.item, replaced.number, until, body FROM shifts CROSS JOIN replaced;

CREATE TEMP TABLE diffs AS SELECT * FROM item_blobs WHERE item IN (SELECT key FROM originals);
INSERT INTO item_blobs SELECT diffs.item + shifts.item, blob FROM shifts CROSS JOIN diffs;

CREATE TEMP TABLE paths AS SELECT * FROM review_paths WHERE item IN (SELECT key FROM originals);
INSERT INTO review_paths SELECT project, path, paths.item + shifts.item FROM paths CROSS JOIN shifts;

CREATE TEMP TABLE looks AS SELECT * FROM seen WHERE item IN (SELECT key FROM originals);
INSERT INTO seen SELECT looks.item + shifts.item, who, version FROM shifts CROSS JOIN looks;

UPDATE lanes SET count = count * (1 + (SELECT count(*) FROM copies)) WHERE closed;
UPDATE samples SET count = count * (1 + (SELECT count(*) FROM copies)), total = total * (1 + (SELECT count(*) FROM copies));
