-- The kind of build that the sample's run had: cold, warm or narrow.
ALTER TABLE sample ADD COLUMN build TEXT NOT NULL DEFAULT 'cold';

ALTER TABLE sample ADD COLUMN quick_jit INTEGER NOT NULL DEFAULT 0;

-- A module whose tests have the same outcomes under both JIT tiers.
CREATE TABLE jit (
    machine TEXT NOT NULL,
    mode TEXT NOT NULL,
    module TEXT NOT NULL,
    quick INTEGER NOT NULL,      -- whether the quick one is better for a run of them all
    PRIMARY KEY (machine, mode, module)
) STRICT, WITHOUT ROWID;
