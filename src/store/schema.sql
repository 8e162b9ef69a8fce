-- Format 2, beside the tables of kept.sql. docs/storage.md describes every column.
CREATE TABLE branches (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  uid INTEGER NOT NULL UNIQUE,
  session TEXT NOT NULL,
  name TEXT NOT NULL,
  standing INTEGER NOT NULL,
  base INTEGER,
  about TEXT NOT NULL,
  checksum INTEGER NOT NULL
);
CREATE INDEX branches_by_name ON branches (session, standing, name);
CREATE INDEX branches_by_base ON branches (base) WHERE base IS NOT NULL;
CREATE INDEX branches_to_review ON branches (standing) WHERE standing = 3;

CREATE TABLE checkpoints (
  place INTEGER PRIMARY KEY,
  created INTEGER NOT NULL,
  files_branch INTEGER,
  files_position INTEGER,
  depth INTEGER NOT NULL,
  replay INTEGER NOT NULL,
  state_checksum INTEGER NOT NULL,
  row_checksum INTEGER NOT NULL,
  meta TEXT NOT NULL,
  patch BLOB NOT NULL
);

CREATE TABLE holds (
  holder INTEGER NOT NULL,
  held INTEGER NOT NULL,
  PRIMARY KEY (holder, held)
) WITHOUT ROWID;
CREATE INDEX holds_by_held ON holds (held);

CREATE TABLE uses (
  branch INTEGER NOT NULL,
  blob INTEGER NOT NULL,
  since INTEGER NOT NULL,
  PRIMARY KEY (branch, blob)
) WITHOUT ROWID;
CREATE INDEX uses_by_blob ON uses (blob);

CREATE TABLE deltas (
  blob INTEGER PRIMARY KEY,
  base INTEGER NOT NULL,
  pieces INTEGER NOT NULL,
  cost INTEGER NOT NULL
);
CREATE INDEX deltas_by_base ON deltas (base);

CREATE INDEX records_by_kind ON records (kind) WHERE kind < '~';
