-- Merges the store `theirs`, a temporary copy of an export, into `main`. Merging it again changes nothing.

-- If one store has a failure of a unit, drop the unit's older passes that only the other store has: they may be for
-- the same inputs that later failed.
DELETE FROM main.pass AS p WHERE run < (SELECT run FROM theirs.failure WHERE unit = p.unit)
    AND NOT EXISTS (SELECT 1 FROM theirs.pass WHERE unit = p.unit AND id = p.id);
DELETE FROM theirs.pass AS p WHERE run < (SELECT run FROM main.failure WHERE unit = p.unit)
    AND NOT EXISTS (SELECT 1 FROM main.pass WHERE unit = p.unit AND id = p.id);

-- Every shard saves a row for every unit. Keep the row from the store in which the unit last ran or was deferred.
CREATE TEMP TABLE newer_unit AS
    SELECT mode, unit AS name FROM (
        SELECT mode, unit, run AS theirs, 0 AS ours FROM theirs.unit_outcome JOIN theirs.run ON id = run
            WHERE attempts > 0 OR outcome = 'deferred'
        UNION ALL
        SELECT mode, unit, 0, run FROM main.unit_outcome JOIN main.run ON id = run
            WHERE attempts > 0 OR outcome = 'deferred')
    GROUP BY mode, unit HAVING max(theirs) > max(ours);

-- A module's list of units comes from the store that last saw the complete list.
CREATE TEMP TABLE newer_module AS
    SELECT * FROM theirs.module AS m
    WHERE run > coalesce((SELECT run FROM main.module WHERE mode = m.mode AND name = m.name), -1);
UPDATE main.unit AS u SET position = (SELECT position FROM theirs.unit WHERE mode = u.mode AND name = u.name)
    WHERE (mode, module) IN (SELECT mode, name FROM newer_module);
UPDATE theirs.unit AS u SET position = (SELECT position FROM main.unit WHERE mode = u.mode AND name = u.name)
    WHERE (mode, module) NOT IN (SELECT mode, name FROM newer_module);
INSERT OR REPLACE INTO main.module SELECT * FROM newer_module;
INSERT OR REPLACE INTO main.unit SELECT * FROM theirs.unit WHERE (mode, name) IN newer_unit;
INSERT OR IGNORE INTO main.unit SELECT * FROM theirs.unit;
DROP TABLE newer_unit;
DROP TABLE newer_module;

INSERT OR IGNORE INTO main.run SELECT * FROM theirs.run;
INSERT OR IGNORE INTO main.unit_outcome SELECT * FROM theirs.unit_outcome;
INSERT OR IGNORE INTO main.unit_list SELECT * FROM theirs.unit_list;
INSERT OR IGNORE INTO main.common_outcome SELECT * FROM theirs.common_outcome;
INSERT OR IGNORE INTO main.jit SELECT * FROM theirs.jit;

INSERT OR IGNORE INTO main.profile (machine, mode, isolated, meter, kind, name)
    SELECT machine, mode, isolated, meter, kind, name FROM theirs.profile;
INSERT OR IGNORE INTO main.sample
    SELECT ours.id, run, number, joules, meter_joules, cpu_seconds, seconds, source, cold, failed, apportioned,
        build, quick_jit, waiting_seconds, process_joules
    FROM theirs.sample JOIN theirs.profile AS its ON its.id = sample.profile
    JOIN main.profile AS ours USING (machine, mode, isolated, meter, kind, name);

INSERT OR IGNORE INTO main.fact SELECT * FROM theirs.fact;
INSERT OR IGNORE INTO main.part SELECT * FROM theirs.part;
INSERT OR IGNORE INTO main.chunk SELECT * FROM theirs.chunk;
INSERT INTO main.pass SELECT * FROM theirs.pass WHERE true
    ON CONFLICT DO UPDATE SET run = max(run, excluded.run);
INSERT INTO main.refutation SELECT * FROM theirs.refutation WHERE true
    ON CONFLICT DO UPDATE SET run = max(run, excluded.run);
-- The pass of a single case is stored under its unit's name, a tab, and the case's name.
DELETE FROM main.pass AS p
    WHERE run <= (SELECT run FROM main.refutation WHERE unit = substr(p.unit, 1, instr(p.unit || char(9), char(9)) - 1));

INSERT OR REPLACE INTO main.failure SELECT * FROM theirs.failure AS f
    WHERE run > coalesce((SELECT run FROM main.failure WHERE unit = f.unit), -1);
DELETE FROM main.failure AS f WHERE run < (SELECT max(run) FROM main.pass WHERE unit = f.unit);

INSERT OR REPLACE INTO main.hotspots SELECT * FROM theirs.hotspots AS h
    WHERE run > coalesce((SELECT run FROM main.hotspots WHERE mode = h.mode), -1);
