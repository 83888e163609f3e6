-- Ids are fingerprints of content. A list of them is a blob of 8 bytes each, least significant first.

-- An input in one state; `input.rs` has the kinds.
CREATE TABLE fact (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    state INTEGER NOT NULL
) STRICT;

CREATE TABLE chunk (
    id INTEGER PRIMARY KEY,
    facts BLOB NOT NULL
) STRICT;

-- A unit passed while all these facts were true. It holds for any machine, meter and checkout.
CREATE TABLE pass (
    unit TEXT NOT NULL,
    id INTEGER NOT NULL,
    run INTEGER NOT NULL REFERENCES run,
    rules INTEGER NOT NULL,
    chunks BLOB NOT NULL,
    UNIQUE (unit, id)
) STRICT;

-- If the run ran every unit: a fingerprint of its modules, so that a saving compares runs of the same modules.
ALTER TABLE run ADD COLUMN extent INTEGER;

ALTER TABLE unit ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;
