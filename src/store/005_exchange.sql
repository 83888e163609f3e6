-- A run's id is the time of its start, in Unix nanoseconds, so that stores can be merged.
PRAGMA defer_foreign_keys = ON;
UPDATE outcome SET run = (SELECT started_at * 1000000000 + id FROM run WHERE id = run);
UPDATE sample SET run = (SELECT started_at * 1000000000 + id FROM run WHERE id = run);
UPDATE pass SET run = (SELECT started_at * 1000000000 + run.id FROM run WHERE run.id = pass.run);
UPDATE unit SET deferred_since = (SELECT started_at * 1000000000 + id FROM run WHERE id = deferred_since);
UPDATE run SET id = started_at * 1000000000 + id;

-- The energy that the run used over all its rounds, and the energy of the full run that its saving is compared
-- with.
ALTER TABLE run ADD COLUMN spent_joules REAL;
ALTER TABLE run ADD COLUMN baseline_joules REAL;

-- The run that wrote the row. In a merge, the later one wins.
ALTER TABLE module ADD COLUMN run INTEGER NOT NULL DEFAULT 0;
ALTER TABLE failure ADD COLUMN run INTEGER NOT NULL DEFAULT 0;

-- The unit failed in this run although a pass matched its inputs. No import may restore an earlier pass.
CREATE TABLE refutation (
    unit TEXT PRIMARY KEY,
    run INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The latest result of `greentest hotspots`, as JSON.
CREATE TABLE hotspots (
    mode TEXT PRIMARY KEY,
    run INTEGER NOT NULL,
    methods TEXT NOT NULL
) STRICT;
