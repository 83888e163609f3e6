-- The kind of build that the sample's run had: cold, warm or narrow.
ALTER TABLE sample ADD COLUMN build TEXT NOT NULL DEFAULT 'cold';

ALTER TABLE sample ADD COLUMN quick_jit INTEGER NOT NULL DEFAULT 0;

-- A module that `measure` found cheaper with the quick JIT.
CREATE TABLE quick_module (
    machine TEXT NOT NULL,
    mode TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (machine, mode, name)
) STRICT, WITHOUT ROWID;
