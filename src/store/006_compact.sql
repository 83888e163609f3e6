-- Most units of a run have the same outcome, such as `unaffected`. It is stored once for the run, with the list of all
-- the run's units. Only the other units have a row of their own.
ALTER TABLE outcome RENAME TO unit_outcome;

-- A piece of a list of units, which runs share. The id is the fingerprint of `names`.
CREATE TABLE unit_list (
    id INTEGER PRIMARY KEY,
    names TEXT NOT NULL          -- a JSON array
) STRICT;

-- The outcome of each listed unit that has no row in `unit_outcome`. None of those units has run.
CREATE TABLE common_outcome (
    run INTEGER PRIMARY KEY REFERENCES run,
    outcome TEXT NOT NULL,
    chance REAL,
    count INTEGER NOT NULL,      -- of the units that have it
    lists TEXT NOT NULL          -- a JSON array of ids in `unit_list`
) STRICT;

-- With `max()`, SQLite takes the other columns from the row that has the maximum.
INSERT INTO common_outcome
    SELECT run, outcome, chance, max(count), json_array((
        SELECT fingerprint(json_group_array(unit ORDER BY unit)) FROM unit_outcome WHERE run = alike.run))
    FROM (SELECT run, outcome, chance, count(*) AS count FROM unit_outcome
        WHERE attempts = 0 AND outcome != 'deferred' GROUP BY run, outcome, chance) AS alike
    GROUP BY run;
INSERT OR IGNORE INTO unit_list
    SELECT fingerprint(names), names FROM (
        SELECT json_group_array(unit ORDER BY unit) AS names FROM unit_outcome
        WHERE run IN (SELECT run FROM common_outcome) GROUP BY run);
DELETE FROM unit_outcome AS own WHERE attempts = 0 AND EXISTS (
    SELECT 1 FROM common_outcome WHERE run = own.run AND outcome = own.outcome AND chance IS own.chance);

-- Every unit's outcome in every run.
CREATE VIEW outcome AS
    SELECT run, unit, outcome, attempts, chance FROM unit_outcome
    UNION ALL
    SELECT common.run, name.value, common.outcome, 0, common.chance
    FROM common_outcome AS common, json_each(lists) AS list
        JOIN unit_list ON unit_list.id = list.value JOIN json_each(names) AS name
    WHERE NOT EXISTS (SELECT 1 FROM unit_outcome WHERE run = common.run AND unit = name.value);

-- The parts of a fact, such as the variables of the environment. `mask` has the bits of `state` that are known.
CREATE TABLE part (
    fact INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    state INTEGER NOT NULL,
    mask INTEGER NOT NULL,
    PRIMARY KEY (fact, kind, name)
) STRICT, WITHOUT ROWID;

-- Before this format, each part was a fact of its own. Such rows stay in the store, and are left out of exports.
ALTER TABLE pass ADD COLUMN has_parts_as_facts INTEGER NOT NULL DEFAULT 1;
ALTER TABLE failure ADD COLUMN has_parts_as_facts INTEGER NOT NULL DEFAULT 1;

-- See `Usage` in the meters library.
ALTER TABLE sample ADD COLUMN waiting_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE sample ADD COLUMN process_joules REAL;

-- How the run compares with the plain command: a `Comparison`, as JSON.
ALTER TABLE run ADD COLUMN comparison TEXT;

-- Only builds that go beyond testing have reached the module, as with Failsafe's tests under `mvn verify`.
ALTER TABLE module ADD COLUMN needs_packaging INTEGER NOT NULL DEFAULT 0;
