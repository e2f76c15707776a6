-- Format 3 of a results folder. Paths and names that are valid in no encoding are stored as bytes.

-- One row of JSON: catalogue.settings.Settings.
CREATE TABLE settings (value TEXT NOT NULL);

-- Every change to the results, numbered by its time in microseconds.
CREATE TABLE steps (step INTEGER PRIMARY KEY, source TEXT NOT NULL);

-- One scan at one path, or a file that is no scan. A row that has held a scan is never deleted.
CREATE TABLE rows (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    origin BLOB NOT NULL,           -- the absolute path, in the file system's bytes
    root BLOB NOT NULL,             -- the same of the path under which it was found
    path TEXT NOT NULL,
    id TEXT,
    since INTEGER NOT NULL,         -- when it was first found there, in microseconds
    -- 'present' and 'missing' rows count. A 'reference' was given to screening, and is not shown.
    state TEXT NOT NULL CHECK (state IN ('present', 'missing', 'removed', 'reference')),
    counts INTEGER AS (state IN ('present', 'missing')),
    gone INTEGER NOT NULL DEFAULT 0,        -- it was removed because the user said so
    moved_from INTEGER,
    arrived INTEGER NOT NULL DEFAULT 0,     -- new, and perhaps only moved
    dirty INTEGER NOT NULL DEFAULT 0,       -- its subject and its copies are to be worked out
    -- What was read.
    format TEXT,
    patient TEXT,
    geometry TEXT,
    -- What the model said.
    status TEXT NOT NULL,
    label TEXT,
    reason TEXT,
    model TEXT,
    pixels_only INTEGER NOT NULL DEFAULT 0,
    -- Its place among the copies of its scan.
    duplicate_of TEXT,
    copy_conflict TEXT,                     -- a findings.Code
    conflicting_path TEXT,
    rejected INTEGER NOT NULL DEFAULT 0,    -- this copy is marked bad, but not the scan
    -- Set by catalogue.head_conflicts.
    same_head INTEGER,                      -- its head, if another row shows that too
    head_conflict TEXT,                     -- a findings.Code
    other_row INTEGER,
    doubts_visit INTEGER,                   -- the head that the rest of its visit should show
    -- Set by catalogue.subjects.
    visit INTEGER REFERENCES visits,
    remarks TEXT,                           -- codes of subjects.remarks.Remark
    inferred TEXT,                          -- its subject, before the pattern and the table
    evidence TEXT,                          -- subjects.entries.Evidence, in JSON
    name_key TEXT,                          -- rows that share a key may be one person's
    pattern_key TEXT,
    patient_key TEXT,
    study_key TEXT,
    copy_key TEXT
);
CREATE INDEX rows_by_origin ON rows (origin);
CREATE INDEX rows_by_id ON rows (id);
CREATE INDEX rows_by_source ON rows (moved_from) WHERE moved_from IS NOT NULL;
CREATE INDEX dirty_rows ON rows (dirty) WHERE dirty;

-- The bulk of each row. A removed row keeps it, for teaching, until its scan turns up elsewhere.
CREATE TABLE readings (
    number INTEGER PRIMARY KEY,
    signature TEXT,                 -- Scan.signature
    reader INTEGER,                 -- records.READER_VERSION
    network TEXT,                   -- Model.digest
    release TEXT,                   -- the version of scansift that judged it
    facts TEXT NOT NULL,            -- the row's other fields, in JSON
    centre BLOB,                    -- the mean of the embedding's vectors, as float32
    scan BLOB,
    embedding BLOB,
    thumbnails BLOB
);

-- What holds for a scan wherever it lies.
CREATE TABLE scans (
    id TEXT PRIMARY KEY,
    fingerprint TEXT,               -- scans that share it may be one scan in two formats
    copy_group TEXT NOT NULL,       -- they are if they share this. Until compared, it is the id
    damage TEXT,                    -- why they could not be compared
    predecessor TEXT,               -- the findings.Code of a rejected scan that it may be
    -- The outcome of the log below.
    label TEXT,
    good INTEGER,
    former_guess TEXT,              -- the model's label when a person first chose one
    revision INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX scans_by_fingerprint ON scans (fingerprint);
CREATE INDEX scans_by_copy_group ON scans (copy_group);

-- The log of decisions, which only grows. An undo is a step of its own.
CREATE TABLE decisions (
    step INTEGER NOT NULL,
    id TEXT,                        -- NULL for a teaching
    number INTEGER,                 -- the copy, for `rejected`
    field TEXT NOT NULL CHECK (field IN ('label', 'good', 'rejected', 'model')),
    before,
    after,
    undone INTEGER NOT NULL DEFAULT 0       -- it was undone, or is an undo
);
CREATE INDEX decisions_by_step ON decisions (step);
CREATE INDEX decisions_by_id ON decisions (id);

-- Screening's features and verdicts hold for as long as the voxels and the geometry do.
CREATE TABLE features (
    id TEXT NOT NULL,
    geometry TEXT NOT NULL,
    extractor TEXT NOT NULL,
    features BLOB NOT NULL,
    PRIMARY KEY (id, geometry, extractor)
);
CREATE TABLE verdicts (
    id TEXT NOT NULL,
    geometry TEXT NOT NULL,
    given TEXT,                     -- names the user's references, if it was judged by those
    strict INTEGER NOT NULL,        -- it should be like them, whatever its class
    code TEXT,                      -- a findings.Code
    detail TEXT,
    facts TEXT NOT NULL,            -- the row's fields from screening, in JSON
    pictures BLOB,
    PRIMARY KEY (id, geometry)
);
CREATE INDEX flags ON verdicts (id) WHERE code = 'flagged';

-- What a placed head gives away. A signature can identify its person.
CREATE TABLE anatomy (
    id TEXT NOT NULL,
    geometry TEXT NOT NULL,
    face INTEGER,
    stripped INTEGER,
    signature BLOB,                 -- screening.signature.Signature
    UNIQUE (id, geometry)
);
-- The scans that have a signature, numbered without gaps: see catalogue.heads.
CREATE TABLE heads (
    number INTEGER PRIMARY KEY,
    head INTEGER NOT NULL,          -- the number of the first scan that shows it
    id TEXT NOT NULL,
    geometry TEXT NOT NULL,
    side INTEGER NOT NULL DEFAULT 0,        -- differs between mirror images
    is_linked INTEGER NOT NULL DEFAULT 0,   -- it has been compared with the earlier ones
    is_marked INTEGER NOT NULL DEFAULT 0,   -- its rows have their head's name and conflicts
    descriptor BLOB NOT NULL,               -- its signature, shrunk for a quick search
    UNIQUE (id, geometry)
);
CREATE INDEX heads_by_head ON heads (head);
CREATE INDEX unlinked_heads ON heads (is_linked) WHERE NOT is_linked;
CREATE INDEX unmarked_heads ON heads (head) WHERE NOT is_marked;
-- The scans of one subject and class that were compared because they were not linked.
CREATE TABLE head_pairs (one INTEGER, other INTEGER, differ INTEGER, PRIMARY KEY (one, other));
CREATE INDEX head_pairs_by_other ON head_pairs (other);

-- The part that each scan was given, by the shares and the seed of the split.
CREATE TABLE splits (split TEXT, id TEXT, part TEXT NOT NULL, UNIQUE (split, id));

-- What each archive holds, so that an unchanged one need not be unpacked.
CREATE TABLE listings (archive BLOB PRIMARY KEY, version TEXT NOT NULL, files BLOB NOT NULL);

-- Each row as the tables and the page show it, and the rows that have changed since.
CREATE TABLE rendered (
    number INTEGER PRIMARY KEY,
    version INTEGER NOT NULL,       -- when it was spelled, in microseconds
    urgent INTEGER NOT NULL,
    sort_key TEXT,                  -- this and `visits` are its subject's, on the first of its rows
    visits TEXT,
    json TEXT NOT NULL,
    csv TEXT NOT NULL,
    page TEXT NOT NULL
);
CREATE INDEX rendered_by_version ON rendered (version);
CREATE INDEX rendered_by_urgency ON rendered (urgent);
CREATE INDEX rendered_visits ON rendered (sort_key, visits) WHERE visits IS NOT NULL;
CREATE TABLE changed (number INTEGER PRIMARY KEY);
CREATE VIEW copies AS
    SELECT scans.id AS scan, rows.* FROM scans
    JOIN scans AS other USING (copy_group) JOIN rows ON rows.id = other.id;
CREATE TRIGGER row_added AFTER INSERT ON rows BEGIN
    INSERT INTO changed VALUES (new.number) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER row_updated AFTER UPDATE ON rows BEGIN
    INSERT INTO changed VALUES (new.number) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER row_deleted AFTER DELETE ON rows BEGIN
    INSERT INTO changed VALUES (old.number) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER scan_updated AFTER UPDATE OF copy_group, damage, predecessor, revision ON scans BEGIN
    INSERT INTO changed SELECT number FROM rows WHERE id = new.id ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER verdict_added AFTER INSERT ON verdicts BEGIN
    INSERT INTO changed SELECT number FROM copies WHERE scan = new.id ON CONFLICT DO NOTHING;
END;

-- Subjects and visits: see catalogue.subjects.
CREATE TABLE subjects (
    number INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,               -- the site and the name, whatever their spelling
    site TEXT,
    name TEXT NOT NULL,
    label TEXT UNIQUE COLLATE NOCASE,       -- in BIDS
    own_name TEXT,                          -- the site's name for the person
    is_given INTEGER NOT NULL DEFAULT 0     -- the name is no pseudonym
);
CREATE TABLE visits (
    number INTEGER PRIMARY KEY,
    subject INTEGER NOT NULL REFERENCES subjects,
    key TEXT NOT NULL,                      -- the name, whatever its spelling
    name TEXT,
    own_name TEXT,
    is_given INTEGER NOT NULL DEFAULT 0,
    position INTEGER,                       -- among the subject's visits, from 1
    UNIQUE (subject, key)
);
-- Each folder that was scanned, with its pattern. The empty root has the pattern for later ones.
CREATE TABLE trees (
    root BLOB PRIMARY KEY,
    pattern TEXT,
    is_inherited INTEGER NOT NULL,
    depth INTEGER,
    readings TEXT                           -- what `scan` last said of it, in JSON
);
-- The rows of the tables of subjects, by the hashes of their sources.
CREATE TABLE subject_sources (key TEXT PRIMARY KEY, source TEXT NOT NULL);
CREATE INDEX rows_by_visit ON rows (visit);
CREATE INDEX odd_rows ON rows (visit) WHERE doubts_visit;
CREATE INDEX rows_by_inferred ON rows (inferred);
CREATE INDEX rows_by_name_key ON rows (name_key);
CREATE INDEX rows_by_pattern_key ON rows (pattern_key) WHERE pattern_key IS NOT NULL;
CREATE INDEX rows_by_patient_key ON rows (patient_key) WHERE patient_key IS NOT NULL;
CREATE INDEX rows_by_study_key ON rows (study_key) WHERE study_key IS NOT NULL;
CREATE INDEX rows_by_copy_key ON rows (copy_key) WHERE copy_key IS NOT NULL;
