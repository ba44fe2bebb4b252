-- A record's `body` becomes postcard, which is a third the size of its JSON and quicker to read.
ALTER TABLE items RENAME COLUMN body TO json;
ALTER TABLE items ADD COLUMN body BLOB NOT NULL DEFAULT x'';
UPDATE items SET body = packed_record(json), json = '';
ALTER TABLE items DROP COLUMN json;
