-- A `FailureHistory`, as JSON.
ALTER TABLE unit ADD COLUMN track TEXT NOT NULL DEFAULT '{}';

-- The chance of failure that `--order auto` used for the unit: 0 if it was unaffected, null if there was no
-- estimate.
ALTER TABLE outcome ADD COLUMN chance REAL;

-- A unit's latest failure, kept until it passes. If it passes while all these facts still hold, it is flaky.
CREATE TABLE failure (
    unit TEXT PRIMARY KEY,
    rules INTEGER NOT NULL,
    chunks BLOB NOT NULL,
    cases TEXT NOT NULL          -- a JSON array of names
) STRICT;
