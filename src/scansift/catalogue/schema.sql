-- A row is a place: a scan at one path, or a file that is no scan.
CREATE TABLE rows (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    origin BLOB NOT NULL UNIQUE,    -- the absolute path, in the file system's bytes
    root BLOB NOT NULL,             -- the same of the path under which it was found
    path TEXT NOT NULL,
    id TEXT,
    -- What the model said.
    status TEXT NOT NULL,
    label TEXT,
    reason TEXT,
    closest TEXT,
    confidence REAL,
    header_label TEXT,
    description TEXT,
    protocol TEXT,                  -- equal for scans that were acquired alike
    model TEXT,
    pixels_only INTEGER NOT NULL DEFAULT 0,
    -- What catalogue.people settles.
    site TEXT,
    subject TEXT,
    session TEXT,
    person TEXT,
    people_doubt TEXT,
    people_note TEXT,
    -- What catalogue.copies settles.
    duplicate_of TEXT,
    copy_doubt TEXT,
    dropped INTEGER NOT NULL DEFAULT 0  -- this copy is marked bad, but not the scan
);
CREATE INDEX rows_by_id ON rows (id);

-- The bulk of each row, kept apart so that `rows` is quick to go through.
CREATE TABLE readings (
    number INTEGER PRIMARY KEY,
    stamp TEXT,
    encoder TEXT,                   -- Model.digest
    code TEXT,                      -- the version of scansift's source that read it
    facts TEXT NOT NULL,            -- the row's other fields, in JSON
    whose TEXT,
    centre BLOB,                    -- the mean of the embedding's vectors, as float32
    scan BLOB,
    embedding BLOB,
    thumbnails BLOB
);

-- Rows whose scans have left their paths. They keep their readings, for teaching.
CREATE TABLE former (
    number INTEGER PRIMARY KEY,
    origin BLOB NOT NULL,
    id TEXT NOT NULL,
    dropped INTEGER NOT NULL
);
CREATE INDEX former_by_id ON former (id);
CREATE INDEX former_by_origin ON former (origin);

-- Every scan that each path has held, so that a table of paths can be read as it was meant.
CREATE TABLE places (origin BLOB, id TEXT, since REAL NOT NULL, PRIMARY KEY (origin, id));
-- The scan that each line of a label table was first taken to mean.
CREATE TABLE taken (line TEXT PRIMARY KEY, id TEXT NOT NULL);

-- Rows that were stored, but whose people and copies are not yet settled.
CREATE TABLE unsettled (number INTEGER PRIMARY KEY, arrived INTEGER NOT NULL DEFAULT 0);

-- What holds for a scan wherever it lies. Nothing is ever deleted here.
CREATE TABLE scans (
    id TEXT PRIMARY KEY,
    fingerprint TEXT,               -- scans that share it may be one scan in two formats
    voxels TEXT,                    -- they are if they share this too
    label TEXT,                     -- a person's decisions
    good INTEGER,
    screened INTEGER NOT NULL DEFAULT 0,
    flagged INTEGER,
    score REAL,
    threshold REAL,
    doubt TEXT,
    held INTEGER NOT NULL DEFAULT 0 -- the doubt turns `ok` into `review`
) WITHOUT ROWID;
CREATE INDEX scans_by_fingerprint ON scans (fingerprint);
CREATE INDEX scans_by_voxels ON scans (voxels) WHERE voxels IS NOT NULL;

CREATE TABLE verdicts (id TEXT PRIMARY KEY, recipe TEXT, model TEXT, facts TEXT, pictures BLOB);
CREATE TABLE traits (id TEXT, key TEXT, traits BLOB, PRIMARY KEY (id, key));

-- Every change to a decision. A step is what one call decided, and what one undo takes back.
CREATE TABLE history (
    step INTEGER NOT NULL,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    target NOT NULL,                -- a scan's id, or for `dropped` a row's number
    field TEXT NOT NULL,
    before,
    after,
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX history_by_step ON history (undone, step);

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE listings (archive BLOB PRIMARY KEY, version TEXT NOT NULL, files BLOB NOT NULL);

-- Each row as the tables last showed it, and the rows that have changed since.
CREATE TABLE shown (number INTEGER PRIMARY KEY, json TEXT NOT NULL, csv TEXT NOT NULL);
CREATE TABLE changed (number INTEGER PRIMARY KEY);
CREATE TRIGGER row_added AFTER INSERT ON rows BEGIN
    INSERT INTO changed VALUES (new.number) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER row_updated AFTER UPDATE ON rows BEGIN
    INSERT INTO changed VALUES (new.number) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER row_deleted AFTER DELETE ON rows BEGIN
    INSERT INTO changed VALUES (old.number) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER scan_updated AFTER UPDATE OF label, good, screened ON scans BEGIN
    INSERT INTO changed SELECT number FROM rows WHERE id = new.id ON CONFLICT DO NOTHING;
END;

-- The rows as every output shows them. A name that is valid in no encoding is stored as bytes.
CREATE VIEW results AS
SELECT
    number, origin, root, CAST(path AS TEXT) AS path, id,
    CASE
        WHEN scans.label = 'unknown' THEN 'unknown'
        WHEN scans.label IS NOT NULL THEN 'ok'
        WHEN status = 'ok' AND (
            coalesce(people_doubt, copy_doubt) IS NOT NULL OR (held AND good IS NOT 1)
        ) THEN 'review'
        ELSE status
    END AS status,
    coalesce(scans.label, rows.label) AS label,
    nullif(trim(
        coalesce(doubt || ' ', '') || coalesce(people_doubt || ' ', '')
        || coalesce(copy_doubt || ' ', '') || coalesce(reason || ' ', '')
        || coalesce(people_note, '')
    ), '') AS reason,
    status AS guessed_status, rows.label AS guessed_label, reason AS guessed_reason,
    closest, confidence, header_label, description, protocol, model,
    CAST(site AS TEXT) AS site, CAST(subject AS TEXT) AS subject,
    CAST(session AS TEXT) AS session, person,
    CAST(coalesce(people_doubt, copy_doubt) AS TEXT) AS conflict,
    CAST(duplicate_of AS TEXT) AS duplicate_of,
    scans.label IS NOT NULL AS reviewed,
    CASE WHEN dropped THEN 0 ELSE good END AS good,
    coalesce(screened, 0) AS screened, flagged, score, threshold
FROM rows LEFT JOIN scans USING (id);
