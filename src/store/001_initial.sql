-- One invocation of `run` or `measure`.
CREATE TABLE run (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started_at INTEGER NOT NULL, -- Unix seconds
    machine TEXT NOT NULL,
    meter TEXT NOT NULL,
    mode TEXT NOT NULL,
    isolated INTEGER NOT NULL,
    measuring INTEGER NOT NULL,
    rounds INTEGER,              -- as given by --runs
    verdict TEXT,                -- null if it was interrupted or killed
    joules REAL,
    test_joules REAL,
    seconds REAL
) STRICT;

CREATE TABLE outcome (
    run INTEGER NOT NULL REFERENCES run,
    unit TEXT NOT NULL,
    outcome TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (run, unit)
) STRICT, WITHOUT ROWID;

-- A group of samples that measure the same subject under the same conditions.
CREATE TABLE profile (
    id INTEGER PRIMARY KEY,
    machine TEXT NOT NULL,
    mode TEXT NOT NULL,
    isolated INTEGER NOT NULL,
    meter TEXT NOT NULL,
    kind TEXT NOT NULL,          -- unit, fixture, or a phase of the overhead
    name TEXT NOT NULL,
    UNIQUE (machine, mode, isolated, meter, kind, name)
) STRICT;

CREATE TABLE sample (
    profile INTEGER NOT NULL REFERENCES profile,
    run INTEGER NOT NULL REFERENCES run,
    number INTEGER NOT NULL,
    joules REAL NOT NULL,
    meter_joules REAL,
    cpu_seconds REAL NOT NULL,
    seconds REAL NOT NULL,
    source INTEGER NOT NULL,     -- fingerprint of the unit's source
    cold INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    apportioned INTEGER NOT NULL,
    PRIMARY KEY (profile, run, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE module (
    mode TEXT NOT NULL,
    name TEXT NOT NULL,
    project TEXT NOT NULL,
    process_per_unit INTEGER NOT NULL,
    PRIMARY KEY (mode, name)
) STRICT, WITHOUT ROWID;

-- The columns are the fields of `UnitRecord`; `hollow` is `has_no_tests`.
CREATE TABLE unit (
    mode TEXT NOT NULL,
    name TEXT NOT NULL,
    module TEXT NOT NULL,
    position INTEGER,            -- in the tool's own order; null if it was not in the last full list
    path TEXT,
    source INTEGER NOT NULL,
    hollow INTEGER NOT NULL,
    unstoppable INTEGER NOT NULL,
    fixtures TEXT NOT NULL,      -- a JSON array of names
    deferred_since INTEGER,
    passed_as INTEGER,
    own_failure INTEGER,
    order_dependent INTEGER NOT NULL,
    unchecked_failure INTEGER NOT NULL,
    PRIMARY KEY (mode, name)
) STRICT, WITHOUT ROWID;

CREATE INDEX unit_by_module ON unit (mode, module);
