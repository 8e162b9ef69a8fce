-- Format 1. docs/storage.md describes every column.
CREATE TABLE branches (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  session TEXT NOT NULL,
  name TEXT NOT NULL,
  about TEXT NOT NULL,
  checksum INTEGER NOT NULL,
  UNIQUE (session, name)
);

CREATE TABLE checkpoints (
  id INTEGER PRIMARY KEY,
  created INTEGER NOT NULL,
  files INTEGER,
  depth INTEGER NOT NULL,
  replay INTEGER NOT NULL,
  state_checksum INTEGER NOT NULL,
  row_checksum INTEGER NOT NULL,
  meta TEXT NOT NULL,
  patch BLOB NOT NULL
);

CREATE TABLE records (
  id INTEGER PRIMARY KEY,
  session TEXT NOT NULL,
  kind TEXT NOT NULL,
  key TEXT NOT NULL,
  checksum INTEGER NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (session, kind, key)
);

CREATE TABLE blobs (
  id INTEGER PRIMARY KEY,
  hash BLOB NOT NULL UNIQUE,
  data BLOB NOT NULL
);

CREATE TABLE caches (
  key TEXT NOT NULL UNIQUE,
  checksum INTEGER NOT NULL,
  data BLOB NOT NULL
);
