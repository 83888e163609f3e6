-- A `Track`, as JSON.
ALTER TABLE unit ADD COLUMN track TEXT NOT NULL DEFAULT '{}';

-- The chance of failure by which `--order auto` placed the unit: 0 if it was unaffected, null if nothing spoke of it.
ALTER TABLE outcome ADD COLUMN chance REAL;

-- A unit's latest failure, until it passes. If all these facts are still true then, it has flipped.
CREATE TABLE failure (
    unit TEXT PRIMARY KEY,
    rules INTEGER NOT NULL,
    chunks BLOB NOT NULL,
    cases TEXT NOT NULL          -- a JSON array of names
) STRICT;
